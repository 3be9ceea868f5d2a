// Says which other entries share a fault, from a few more projections that leave parts out. Keeps
// no state between calls.
#pragma once

#include <string>

#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

// Such as "Only row 128 of `x` is affected." Empty if no simple pattern fits. Sets the
// regions of `fault` too.
std::string DescribePattern(const Site& site, Fault& fault, Random& random);

}  // namespace gradgate::numeric
