// How workers and the coordinator decide that a time has changed. Pure functions.
//
// A change must be large enough to matter (the threshold), above the noise by a margin that
// grows with the number of timings in the run, and seen in two rounds in a row.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proto/run.pb.h"

namespace gradgate {

// Memory placement makes two instances of one case differ by up to about 1% in one process, and by
// a few percent across processes or runs. The thresholds are above that.
inline constexpr double kThresholdInOneProcess = 0.03;
inline constexpr double kThresholdAcrossProcesses = 0.05;
inline constexpr int kMaxRounds = 4;
// The half-width of a 95% interval, in standard deviations.
inline constexpr double kZ95 = 1.96;

struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

// `values` must not be empty, here and below.
double Quantile(std::vector<double> values, double fraction);
inline double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }

// The median and its confidence interval of `z` standard deviations. It uses order statistics, so
// it holds for any distribution.
Interval MedianInterval(std::vector<double> values, double z);

// The z for which the chance of any false alarm among `tests` tests is at most 5%.
double ZForFamily(int64_t tests);

// The options' threshold or, if they have none, `usual`.
double Threshold(const v1::Options& options, double usual);

// The change that one round of interleaved samples shows, given the interval of their ratio.
v1::Change Classify(const Interval& ratio, double threshold);

// The change to report after `rounds` rounds, of which the last two showed `previous` and `latest`.
// Empty if another round is needed.
std::optional<v1::Change> Settle(v1::Change previous, v1::Change latest, int rounds);

}  // namespace gradgate
