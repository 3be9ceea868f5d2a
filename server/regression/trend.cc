#include "server/regression/trend.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <span>

namespace gradgate {
namespace {

// The run-to-run noise of a quiet machine, which is the prior for a short series.
constexpr double kQuietNoise = 0.02;
// The prior has the weight of this many differences between consecutive runs.
constexpr size_t kQuietWeight = 4;
// The median absolute difference of two normal values, divided by their standard deviation.
constexpr double kMedianStep = 0.6745 * std::numbers::sqrt2;
// If two standard errors of the log ratio are more than this, a timing is never called the same.
constexpr double kMaxUncertaintyOfSame = 0.2;
// A change over fewer runs than this is reported as steps.
constexpr size_t kShortestDrift = 4;
// Contention above the usual by this factor shows a shared core. Sharing all the time gives 1.5.
constexpr double kDisturbance = 1.05;
// A change is a step, and not a drift, if this part of it happens between two runs.
constexpr double kSuddenFraction = 0.5;

using Logs = std::span<const double>;

double MedianOf(Logs logs) { return Median({logs.begin(), logs.end()}); }

// The least-squares fit of a + b·shape(i - start), in which the shape is zero before `start`.
struct Fit {
  size_t start = 0;
  // The sum of squares that the fit explains.
  double explained = 0;
  // The fitted change from the first run to the last, and its standard error for a noise of 1.
  double rise = 0;
  double standard_error = 0;
};

// The best among the starts from 1 to `last_start`.
Fit BestFit(Logs logs, size_t last_start, bool ramp) {
  const auto n = static_cast<double>(logs.size());
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / n;
  Fit best;
  // Moving the start back by one adds a run to the tail, and 1 to each of a ramp's values.
  double tail = 0, ramp_product = 0;
  for (size_t start = logs.size() - 1; start >= 1; --start) {
    tail += logs[start] - mean;
    ramp_product += tail;
    const auto m = static_cast<double>(logs.size() - start);
    const double sum = ramp ? m * (m + 1) / 2 : m;
    const double squares = (ramp ? m * (m + 1) * (2 * m + 1) / 6 : m) - sum * sum / n;
    const double product = ramp ? ramp_product : tail;
    const double height = ramp ? m : 1;
    if (start <= last_start && product * product / squares > best.explained) {
      best = {start, product * product / squares, height * product / squares,
              height / std::sqrt(squares)};
    }
  }
  return best;
}

// Binary segmentation: splits the series at its best step, and then each half again.
class Segmenter {
 public:
  Segmenter(const std::vector<double>& seconds, double threshold)
      : min_log_change_(std::log1p(threshold)),
        noise_margin_(ZForFamily(std::ssize(seconds)) * RunNoise(seconds)),
        logs_(seconds.size()) {
    // A median of three removes single outliers. Most outliers are slow runs, and those are lowered
    // first, because one just before a step would otherwise make the step appear too early.
    std::vector<double> lowered = seconds;
    for (size_t i = 1; i + 1 < seconds.size(); ++i) {
      lowered[i] = std::min(seconds[i], std::max(seconds[i - 1], seconds[i + 1]));
    }
    for (size_t i = 0; i < seconds.size(); ++i) {
      const bool inner = i > 0 && i + 1 < seconds.size();
      logs_[i] = std::log(inner ? MedianOf({&lowered[i - 1], 3}) : seconds[i]);
    }
  }

  std::vector<Shift> Find() && {
    Split(0, logs_.size());
    // A step's size is measured between the shifts before and after it, so all must be found first.
    for (size_t i = 0; i < shifts_.size(); ++i) {
      if (shifts_[i].drift) continue;
      const size_t at = shifts_[i].index;
      const size_t before = i > 0 ? shifts_[i - 1].index : 0;
      const size_t after = i + 1 < shifts_.size() ? shifts_[i + 1].index : logs_.size();
      shifts_[i].ratio = std::exp(MedianOf(Part(at, after)) - MedianOf(Part(before, at)));
    }
    return std::move(shifts_);
  }

 private:
  Logs Part(size_t begin, size_t end) const { return Logs(logs_).subspan(begin, end - begin); }

  bool Significant(const Fit& fit) const {
    return fit.start > 0 &&
           std::abs(fit.rise) >= std::max(min_log_change_, noise_margin_ * fit.standard_error);
  }

  void Split(size_t begin, size_t end) {
    const Logs logs = Part(begin, end);
    if (logs.size() < 2) return;
    const Fit step = BestFit(logs, logs.size() - 1, false);
    if (step.start == 0) return;
    const double jump = logs[step.start] - logs[step.start - 1];
    const bool sudden = Significant(step) && jump / step.rise >= kSuddenFraction &&
                        std::abs(jump) >= min_log_change_;
    if (!sudden && logs.size() > kShortestDrift) {
      const Fit ramp = BestFit(logs, logs.size() - kShortestDrift, true);
      if (Significant(ramp) && ramp.explained > step.explained) {
        shifts_.push_back({begin + ramp.start, std::exp(ramp.rise), true});
        return;
      }
    }
    if (!Significant(step)) return;
    Split(begin, begin + step.start);
    shifts_.push_back({begin + step.start});
    Split(begin + step.start, end);
  }

  const double min_log_change_;
  const double noise_margin_;
  std::vector<double> logs_;
  std::vector<Shift> shifts_;
};

}  // namespace

double RunNoise(const std::vector<double>& seconds) {
  std::vector<double> steps(kQuietWeight, kQuietNoise * kMedianStep);
  for (size_t i = 1; i < seconds.size(); ++i) {
    steps.push_back(std::abs(std::log(seconds[i] / seconds[i - 1])));
  }
  return Median(std::move(steps)) / kMedianStep;
}

bool Disturbed(double contention, double usual) {
  return usual > 0 && contention > kDisturbance * usual;
}

Deviation CompareTiming(const v1::Timing& timing, const Expectation& expected, double threshold,
                        double z) {
  const double within = std::log(timing.high_seconds() / timing.low_seconds()) / (2 * kZ95);
  const double between =
      expected.noise * std::sqrt(1 + 1 / static_cast<double>(expected.seconds.size()));
  const double standard_error = std::hypot(within, between);
  const double ratio = timing.median_seconds() / Median(expected.seconds);
  const double size = std::abs(std::log(ratio));
  const double min_log_change = std::log1p(threshold);

  Deviation deviation{
      {ratio, ratio / std::exp(kZ95 * standard_error), ratio * std::exp(kZ95 * standard_error)},
      v1::CHANGE_INCONCLUSIVE};
  if (size >= std::max(min_log_change, z * standard_error)) {
    deviation.change = ratio > 1 ? v1::CHANGE_SLOWER : v1::CHANGE_FASTER;
  } else if (size < std::max(min_log_change, 2 * standard_error) &&
             2 * standard_error <= std::max(min_log_change, kMaxUncertaintyOfSame)) {
    deviation.change = v1::CHANGE_SAME;
  }
  return deviation;
}

std::vector<Shift> FindShifts(const std::vector<double>& seconds, double threshold) {
  return Segmenter(seconds, threshold).Find();
}

}  // namespace gradgate
