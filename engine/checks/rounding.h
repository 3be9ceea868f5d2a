// Comparisons whose failure must recur at nearby values, since rounding can tip one element over a
// kink.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/checks/comparison.h"

namespace gradgate {

struct Against {
  Evaluator* truth;
  // "in float64", "in the reference".
  std::string name;
};

// The most exact computation to hold a subject in a narrow type against: its own in a wider type,
// else its reference's.
std::optional<Against> WiderThan(Point& point);

// Holds the `parts` of the point's subject against `against`.
// With `one_sign`, the cotangent is positive throughout.
Finding HoldAgainst(Point& point, const Against& against,
                    std::optional<numeric::Direction> direction,
                    const std::vector<Comparison::Part>& parts, bool one_sign = false);

}  // namespace gradgate
