#include "server/regression/trend.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <span>

namespace gradgate {
namespace {

constexpr double kQuietNoise = 0.02;
// The quiet machine counts for this many steps of the series' own.
constexpr size_t kQuietWeight = 4;
// The median size of the difference of two normal values, over their standard deviation.
constexpr double kMedianStep = 0.6745 * std::numbers::sqrt2;
// With more doubt than this, a series cannot be called the same.
constexpr double kWidestSame = 0.2;
constexpr size_t kShortestDrift = 4;
// A core that is shared all the time has half as much contention again.
constexpr double kDisturbance = 1.05;

using Logs = std::span<const double>;

double MedianOf(Logs logs) { return Median({logs.begin(), logs.end()}); }

// The least-squares fit of a + b·shape(i - start), in which the shape is zero before `start`.
struct Fit {
  size_t start = 0;
  double explained = 0;
  // From the first run to the last, and its standard deviation for a noise of 1.
  double rise = 0;
  double doubt = 0;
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

class Segmenter {
 public:
  Segmenter(const std::vector<double>& seconds, double threshold)
      : floor_(std::log1p(threshold)),
        bar_(ZForFamily(std::ssize(seconds)) * RunNoise(seconds)),
        logs_(seconds.size()) {
    // Odd runs are mostly slow ones. Those go first, lest one just before a step move it.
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
    // A step's size is known only once its neighbours are.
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

  bool Clear(const Fit& fit) const {
    return fit.start > 0 && std::abs(fit.rise) >= std::max(floor_, bar_ * fit.doubt);
  }

  void Split(size_t begin, size_t end) {
    const Logs logs = Part(begin, end);
    if (logs.size() < 2) return;
    const Fit step = BestFit(logs, logs.size() - 1, false);
    if (step.start == 0) return;
    const double jump = logs[step.start] - logs[step.start - 1];
    const bool sudden = Clear(step) && jump / step.rise >= 0.5 && std::abs(jump) >= floor_;
    if (!sudden && logs.size() > kShortestDrift) {
      const Fit ramp = BestFit(logs, logs.size() - kShortestDrift, true);
      if (Clear(ramp) && ramp.explained > step.explained) {
        shifts_.push_back({begin + ramp.start, std::exp(ramp.rise), true});
        return;
      }
    }
    if (!Clear(step)) return;
    Split(begin, begin + step.start);
    shifts_.push_back({begin + step.start});
    Split(begin + step.start, end);
  }

  const double floor_;
  const double bar_;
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

Deviation Deviate(const v1::Timing& timing, const Expectation& expected, double threshold,
                  double z) {
  const double within = std::log(timing.high_seconds() / timing.low_seconds()) / (2 * kZ95);
  const double between =
      expected.noise * std::sqrt(1 + 1 / static_cast<double>(expected.seconds.size()));
  const double doubt = std::hypot(within, between);
  const double ratio = timing.median_seconds() / Median(expected.seconds);
  const double size = std::abs(std::log(ratio));
  const double floor = std::log1p(threshold);

  Deviation deviation{{ratio, ratio / std::exp(kZ95 * doubt), ratio * std::exp(kZ95 * doubt)},
                      v1::CHANGE_INCONCLUSIVE};
  if (size >= std::max(floor, z * doubt)) {
    deviation.change = ratio > 1 ? v1::CHANGE_SLOWER : v1::CHANGE_FASTER;
  } else if (size < std::max(floor, 2 * doubt) && 2 * doubt <= std::max(floor, kWidestSame)) {
    deviation.change = v1::CHANGE_SAME;
  }
  return deviation;
}

std::vector<Shift> FindShifts(const std::vector<double>& seconds, double threshold) {
  return Segmenter(seconds, threshold).Find();
}

}  // namespace gradgate
