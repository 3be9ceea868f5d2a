// Where in a tensor a fault lies. The tensor is seen as a matrix, with its last dimension across
// and all others down. Keeps no state between calls.
#pragma once

#include <functional>
#include <vector>

#include "engine/numeric/function.h"

namespace gradgate::numeric {

struct Region {
  Range rows, columns;
};

// The region's positions in the flat vector, a range for each of its rows.
std::vector<Range> RangesOf(const Block& block, const Region& region);

// Halves a block that is wrong somewhere, the largest parts first, and keeps the parts that are
// `wrong`. Calls `wrong` at most `max_tests` times.
std::vector<Region> FindRegions(const Block& block, int64_t max_tests,
                                const std::function<bool(const Region&)>& wrong);

}  // namespace gradgate::numeric
