#include "common/statistics.h"

#include <algorithm>
#include <cmath>

namespace gradgate {

double Quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double at = fraction * static_cast<double>(values.size() - 1);
  return std::lerp(values[static_cast<size_t>(at)], values[static_cast<size_t>(std::ceil(at))],
                   at - std::floor(at));
}

Interval MedianInterval(std::vector<double> values, double z) {
  std::ranges::sort(values);
  // The number of values below the true median is binomial, with a deviation of sqrt(n) / 2.
  const auto n = static_cast<double>(values.size());
  const auto outside = static_cast<size_t>(std::max(0.0, (n - 1 - z * std::sqrt(n)) / 2));
  return {Median(values), values[outside], values[values.size() - 1 - outside]};
}

double ZForFamily(int64_t tests) {
  constexpr double kFalseAlarmRate = 0.05;
  // Bonferroni's correction, with the bound P(|Z| > z) <= exp(-z² / 2).
  return std::sqrt(2 *
                   std::log(static_cast<double>(std::max<int64_t>(tests, 1)) / kFalseAlarmRate));
}

double Threshold(const v1::Options& options, double usual) {
  return options.threshold() > 0 ? options.threshold() : usual;
}

v1::Change Classify(const Interval& ratio, double threshold) {
  const double floor = std::log1p(threshold);
  const double estimate = std::log(ratio.estimate);
  const double low = std::log(ratio.low);
  const double high = std::log(ratio.high);
  if (estimate >= floor && low > floor / 2) return v1::CHANGE_SLOWER;
  if (estimate <= -floor && high < -floor / 2) return v1::CHANGE_FASTER;
  const bool same = std::abs(estimate) < floor && low > -2 * floor && high < 2 * floor;
  return same ? v1::CHANGE_SAME : v1::CHANGE_INCONCLUSIVE;
}

std::optional<v1::Change> Settle(v1::Change previous, v1::Change latest, int rounds) {
  if (latest == v1::CHANGE_SAME || latest == v1::CHANGE_NO_BASELINE) return latest;
  if (latest == previous && latest != v1::CHANGE_INCONCLUSIVE) return latest;
  if (rounds >= kMaxRounds) return v1::CHANGE_INCONCLUSIVE;
  return std::nullopt;
}

}  // namespace gradgate
