// What one check found at one point.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/boundary/subject.h"
#include "engine/numeric/function.h"
#include "engine/numeric/region.h"
#include "proto/run.pb.h"

namespace gradgate {

struct Omission {
  std::string what, why;
};

struct Finding {
  static Finding Pass(double resolution = 0, double error = 0);
  static Finding Fail(std::string message);
  static Finding Skip(std::string reason);
  static Finding Inconclusive(std::string reason);

  bool passed() const { return verdict == v1::VERDICT_PASS; }
  bool failed() const { return verdict == v1::VERDICT_FAIL; }

  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  std::string message;
  double resolution = 0;
  double error = 0;
  std::optional<v1::Mismatch> mismatch;
  // Of a failure: what `gradgate replay --save` writes.
  std::map<std::string, ArrayPtr> tensors;
  // For the result's coverage.
  std::vector<std::string> layouts;
  std::vector<Omission> left_out;
};

// The worse of the two; of two passes, one with the coarser resolution and the larger error. It has
// the omissions of both.
Finding Combine(Finding a, Finding b);

// "weight[3, 1]".
std::string ElementText(const numeric::Block& block, int64_t position);

v1::Mismatch::Map MapOf(const numeric::Block& block, const std::vector<numeric::Region>& wrong);

// With enough digits to tell `value` from one that is `difference` away.
std::string NumberText(double value, double difference);

}  // namespace gradgate
