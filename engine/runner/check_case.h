// The checker's entry point: one case, in one setting, to one result.
#pragma once

#include <vector>

#include "engine/boundary/subject.h"
#include "engine/checks/shared/point.h"
#include "engine/runner/progress.h"
#include "proto/run.pb.h"

namespace gradgate {

struct CheckRequest {
  Setting setting;
  v1::Options options;
  // Whether tensors that the function captures have their gradients checked too.
  bool check_captured = true;
  // What the options have no field for.
  CheckOptions parts;
  // Swept points that are known to exhaust memory.
  std::vector<Sizes> too_large;
  // May be empty.
  ProgressListener listener;
};

// Sets the verdict, message, checks, coverage and tensors of `result`, and returns whether the case
// has modes. The setting's sizes must be complete. May throw Crashed. For ACTION_BENCH, checks only
// the values and the gradient, at the declared point.
bool CheckCase(Framework& framework, const Case& checked, const CheckRequest& request,
               v1::Result& result);

}  // namespace gradgate
