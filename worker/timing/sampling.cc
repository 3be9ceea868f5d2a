#include "worker/timing/sampling.h"

#include <algorithm>
#include <cmath>

namespace gradgate {
namespace {

constexpr size_t kLeastSamples = 5;
constexpr size_t kMostSamples = 500;
// Shorter than this, one scheduling hiccup could cover every sample.
constexpr double kLeastSeconds = 0.05;
constexpr double kBudgetSeconds = 1;
constexpr double kPrecision = 0.01;

}  // namespace

Summary Summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&](double fraction) {
    const double at = fraction * static_cast<double>(samples.size() - 1);
    return std::lerp(samples[static_cast<size_t>(at)], samples[static_cast<size_t>(std::ceil(at))],
                     at - std::floor(at));
  };
  return {quantile(0.5), quantile(0.75) - quantile(0.25)};
}

bool Enough(const std::vector<double>& samples, double seconds) {
  if (samples.size() < kLeastSamples || seconds < kLeastSeconds) return false;
  if (samples.size() >= kMostSamples || seconds >= kBudgetSeconds) return true;
  // The half-width of a box plot's notch: about a 95% interval for the median.
  const Summary summary = Summarise(samples);
  return 1.57 * summary.spread / std::sqrt(samples.size()) <= kPrecision * summary.median;
}

}  // namespace gradgate
