// How workers and the coordinator decide that a time has changed. Pure functions.
//
// A change must be large enough to matter (the threshold), clear of the noise by a margin that
// grows with the number of timings in the run, and seen in two rounds in a row.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proto/run.pb.h"

namespace gradgate {

// Two instances in one process differ by up to about 1%, from where their memory lies; two
// processes or two runs, by a few.
inline constexpr double kThresholdInOneProcess = 0.03;
inline constexpr double kThresholdAcrossProcesses = 0.05;
inline constexpr int kMaxRounds = 4;
// Standard deviations of a 95% interval.
inline constexpr double kZ95 = 1.96;

struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

// `values` must not be empty, here and below.
double Quantile(std::vector<double> values, double fraction);
inline double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }

// The median, within `z` standard deviations. From order statistics, so for any distribution.
Interval MedianInterval(std::vector<double> values, double z);

// The standard deviations beyond which any of `tests` strays with a chance of at most 5%.
double ZForFamily(int64_t tests);

// The options' threshold or, if they have none, `usual`.
double Threshold(const v1::Options& options, double usual);

// What one round of interleaved samples says, from the interval of their ratio.
v1::Change Classify(const Interval& ratio, double threshold);

// The change to report once round number `rounds` has said `latest`, and the one before it
// `previous`. Nothing if another round is needed.
std::optional<v1::Change> Settle(v1::Change previous, v1::Change latest, int rounds);

}  // namespace gradgate
