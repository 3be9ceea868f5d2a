// The checker's entry point: one case, in one setting, to one result.
#pragma once

#include <functional>
#include <string>

#include "engine/boundary/subject.h"
#include "proto/run.pb.h"

namespace gradgate {

struct CheckRequest {
  Setting setting;
  v1::Options options;
  // Whether tensors that the function captures have their gradients checked too.
  bool check_captured = true;
  // Whether the options' timeout applies.
  bool timed = true;
  // Told what is about to be done. May be empty.
  std::function<void(const std::string&)> announce;
};

// Sets the verdict, message, checks and tensors of `result`, and returns whether the case has
// modes. The setting's sizes must be complete. May throw Crashed.
bool CheckCase(Framework& framework, const Case& checked, const CheckRequest& request,
               v1::Result& result);

}  // namespace gradgate
