// Verifies an analytic derivative at one point against finite differences. docs/method.md explains
// the method. Keeps no state between calls.md explains the method.
#pragma once

#include <optional>
#include <string>

#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

struct DerivativeOptions {
  Rules rules;
  // Spend more calls on a finer resolution: further passes, and a nearby point if this one is on a
  // kink.
  bool refine = true;
  // The function is itself a derivative, which adds up outputs of any sizes. Any resolution below 1
  // will do.
  bool higher_order = false;
  // The values span many magnitudes.
  bool wide = false;
  // Also compare every Jacobian entry with its own finite difference.
  bool exhaustive = false;
  // Spend further calls on Fault::pattern.
  bool explain = true;
};

// The derivative passes if `fault` and `inconclusive` are both empty.
struct DerivativeResult {
  std::optional<Fault> fault;
  // Why the derivative could not be verified.
  std::string inconclusive;
  // See ProjectionTest::Resolution.
  double resolution = 0;
  // The relative error of the fault, or the largest gap seen if there is no fault.
  double error = 0;
  // How many elements of the derivative were not finite, and so were left out.
  int64_t not_finite = 0;
};

// The site must have at least one input and one output.
DerivativeResult VerifyDerivative(const Site& site, const DerivativeOptions& options,
                                  Random& random);

}  // namespace gradgate::numeric
