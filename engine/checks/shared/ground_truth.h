// Compares a subject with a more exact computation of the same thing. A failure in a narrow type
// must recur at nearby values, since rounding can move one element across a kink.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/checks/shared/comparison.h"

namespace gradgate {

struct GroundTruth {
  Evaluator* evaluator;
  // "in float64", "in the reference".
  std::string name;
};

// For a subject in a narrow type: itself in a wider type, or else its reference.
std::optional<GroundTruth> MostExact(Point& point);

// Compares the `parts` of the point's subject with the truth.
// With `one_sign`, the cotangent is positive throughout.
Finding CompareWithTruth(Point& point, const GroundTruth& truth,
                         std::optional<numeric::Direction> direction,
                         const std::vector<Comparison::Part>& parts, bool one_sign = false);

}  // namespace gradgate
