// A permutation test of whether two sets of random vectors have the same mean and spread. It
// assumes nothing about how the elements are distributed, or how they depend on one another. Keeps
// no state between calls.
#pragma once

#include <optional>
#include <vector>

#include "engine/numeric/vector.h"

namespace gradgate::numeric {

// Both sets have the same number of vectors, all of one size. Differences below `floor`, a fraction
// of an element's size, count for little. If the sets differ, returns the element that shows it
// best.
std::optional<int64_t> CompareSamples(const std::vector<Vector>& first,
                                      const std::vector<Vector>& second, double floor,
                                      Random& random);

}  // namespace gradgate::numeric
