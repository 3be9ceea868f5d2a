// Judges a claimed derivative at one point. docs/method.md explains the method.
#pragma once

#include <optional>
#include <string>

#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

struct DerivativeOptions {
  Rules rules;
  // Work for a fine resolution: further passes, and a point nearby if this one is on a kink.
  bool refine = true;
  // The values span many magnitudes.
  bool wide = false;
  bool exhaustive = false;
  // Spend further calls on Fault::pattern.
  bool explain = true;
};

// With no fault and no doubt, a pass.
struct DerivativeResult {
  std::optional<Fault> fault;
  std::string inconclusive;
  double resolution = 0;
  double error = 0;
};

// The site must have at least one input and one output.
DerivativeResult VerifyDerivative(const Site& site, const DerivativeOptions& options,
                                  Random& random);

}  // namespace gradgate::numeric
