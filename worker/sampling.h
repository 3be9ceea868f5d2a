// Decides which samples to take of one subject or of two alternating ones, and when to stop, and
// summarises them. Pure functions: the caller supplies the clock and takes the samples.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/statistics.h"
#include "proto/run.pb.h"

namespace gradgate::timing {

// One sample: `calls` calls of side 0 or 1 between two readings of the clock.
struct Turn {
  int side = 0;
  int calls = 1;
};

struct Block {
  // The time of one call, for each sample.
  std::vector<double> seconds;
  // As in v1::Timing.
  double contention = 0;
};

// Takes the samples in order.
using Take = std::function<absl::StatusOr<Block>(const std::vector<Turn>&)>;
// In seconds, from any origin.
using Clock = std::function<double()>;

struct Rule {
  int sides = 1;
  // For each side. The minimum number of samples is taken even if that exceeds it.
  double budget_seconds = 1;
  // Every sample is a single call.
  bool single_calls = false;
  // For two sides: the smallest change that matters, and the width of the ratio's interval.
  double threshold = kThresholdInOneProcess;
  double z = kZ95;
  // The contention of a core that is not shared, if it is known.
  double quiet = 0;
};

struct Samples {
  // By side. Entries with the same index were taken one right after the other.
  std::vector<std::vector<double>> seconds;
  std::vector<int> calls;
  double elapsed = 0;
  // The estimate was precise enough before the budget ended.
  bool stable = false;
  double contention = 0;
  // The value of Rule::quiet to use next time.
  double quiet = 0;
};

// Warms up, then samples until the estimate is stable or the budget ends. The estimate is the
// median of one side, or the ratio of two. Keeps only the blocks with the least contention. On a
// busy core, sampling continues until the budget ends.
absl::StatusOr<Samples> Collect(const Rule& rule, const Take& take, const Clock& clock);

// Side 0's time over side 1's: the median over pairs, so that a slowdown of both cancels out.
Interval Ratio(const Samples& samples, double z);

// Fills `timing` from the samples of `side`.
void Summarise(const Samples& samples, int side, v1::Timing& timing);

}  // namespace gradgate::timing
