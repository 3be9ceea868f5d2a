// Verifies what a projection cannot: analytic derivatives that are not finite, and those at kinks
// and ties. Keeps no state between calls.
#pragma once

#include <optional>

#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

// `derivative` has elements that are not finite. That is a fault if the function's slopes in those
// directions are finite: on both sides, or on the inner side of a bound.
std::optional<Fault> VerifyNonFinite(const Site& site, const Vector& derivative, Rules rules,
                                     Random& random);

// Verifies the inputs whose gradient here differs most from the gradients just beside the site,
// alone and moved together with the inputs that they are tied with. Reverse mode only.
std::optional<Fault> VerifyKinks(const Site& site, Rules rules, Random& random);

}  // namespace gradgate::numeric
