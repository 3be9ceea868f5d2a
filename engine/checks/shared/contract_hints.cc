#include "engine/checks/shared/contract_hints.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gradgate {

std::string StopGradientHint(const Evaluator& evaluator, const numeric::Fault& fault) {
  const numeric::Blocks& inputs = evaluator.inputs();
  const std::vector<bool>& reached = evaluator.facts().reached;
  if (!evaluator.facts().carries_gradient || reached[&BlockAt(inputs, fault.input) - inputs.data()])
    return "";
  const auto any_reached = [&](const std::string& prefix) {
    for (size_t b = 0; b < inputs.size(); ++b) {
      if (reached[b] && inputs[b].name.starts_with(prefix)) return true;
    }
    return false;
  };
  std::vector<std::string> patterns;
  for (size_t b = 0; b < inputs.size(); ++b) {
    if (reached[b]) continue;
    // The outermost module in which no parameter is reached.
    const std::string& name = inputs[b].name;
    size_t dot = name.find('.');
    while (dot != std::string::npos && any_reached(name.substr(0, dot + 1)))
      dot = name.find('.', dot + 1);
    const std::string pattern = dot == std::string::npos ? name : name.substr(0, dot) + ".*";
    if (!std::ranges::contains(patterns, pattern)) patterns.push_back(pattern);
  }
  return absl::StrFormat(
      "\nBackward does not reach it. If that is by design, give the Call stop_gradient=[\"%s\"].",
      absl::StrJoin(patterns, "\", \""));
}

std::string AccuracyHint(const numeric::Site& site, numeric::DerivativeOptions options,
                         double error, numeric::Random& random) {
  // A larger error is not taken for an approximation.
  constexpr int kCoarsestExponent = -2;
  if (!(error > 0)) return "";
  options.explain = false;
  for (auto exponent = static_cast<int>(std::ceil(std::log10(error)));
       exponent <= kCoarsestExponent; ++exponent) {
    // Half of it must do, so that other seeds and sizes pass too.
    options.rules.accuracy = std::pow(10.0, exponent) / 2;
    if (VerifyDerivative(site, options, random).fault) continue;
    return absl::StrFormat("\nIf it is an approximation by design, give the Call accuracy=1e%d.",
                           exponent);
  }
  return "";
}

}  // namespace gradgate
