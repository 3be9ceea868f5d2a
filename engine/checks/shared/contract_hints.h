// The lines of a failure that say which declaration of the case would settle it. Each is empty if
// none would, and otherwise begins with a newline.
#pragma once

#include <string>

#include "engine/evaluation/evaluator.h"
#include "engine/numeric/derivative.h"

namespace gradgate {

// For an input that backward does not reach.
std::string StopGradientHint(const Evaluator& evaluator, const numeric::Fault& fault);

// For a small relative `error`. The check is repeated to confirm the accuracy that is named.
std::string AccuracyHint(const numeric::Site& site, numeric::DerivativeOptions options,
                         double error, numeric::Random& random);

}  // namespace gradgate
