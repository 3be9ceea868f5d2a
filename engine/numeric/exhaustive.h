// The check behind --exhaustive. Keeps no state between calls.
#pragma once

#include <optional>

#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

// Compares every Jacobian entry with its own finite difference, and calls VerifyEntry on those that
// differ most. Holds a band of columns at a time: at least 16, and as many more as fit in 128 MiB.
std::optional<Fault> CompareEveryEntry(const Site& site, Rules rules, Random& random);

}  // namespace gradgate::numeric
