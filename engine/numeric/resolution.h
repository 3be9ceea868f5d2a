// The coarsest resolution at which a derivative still counts as checked.
#pragma once

#include <algorithm>

#include "engine/numeric/function.h"

namespace gradgate::numeric {

// For a computation with that epsilon, which claims that relative accuracy.
constexpr double ResolutionBound(double epsilon, double accuracy) {
  constexpr double kWide = 0.1, kSixteenBits = 0.25;
  // An error that the claim allows in the largest entry is this many times that in a typical one.
  constexpr double kLargestOverTypical = 16;
  const double bound = epsilon <= kFloat32Epsilon ? kWide : kSixteenBits;
  // At 1, an entry that is missing altogether would not be noticed.
  return std::min(1.0, bound + kLargestOverTypical * accuracy);
}

}  // namespace gradgate::numeric
