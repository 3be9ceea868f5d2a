// Noise and changes of level in a series of medians, one for each run. Pure functions.
#pragma once

#include <cstddef>
#include <vector>

#include "common/statistics.h"
#include "proto/run.pb.h"

namespace gradgate {

// The standard deviation of log(seconds) from run to run. Changes of level do not inflate it, and
// a very short series gets the noise of a quiet machine.
double RunNoise(const std::vector<double>& seconds);

// Sharing a core and its caches with another program slows code by at most this factor.
inline constexpr double kMaxSlowdownFromContention = 3;

// Whether `contention` is so far above `usual` that the timing must have shared its core. Zero
// means unknown.
bool Disturbed(double contention, double usual);

// The time to expect, from earlier runs.
struct Expectation {
  // The medians of the runs that set the level. Not empty.
  std::vector<double> seconds;
  double noise = RunNoise({});
  // Of the first of those runs.
  double contention = 0;
};

struct Deviation {
  Interval ratio;
  v1::Change change = v1::CHANGE_UNSPECIFIED;
};

// Compares one timing with stored ones. It is the same if it is within the threshold or twice the
// noise. It has changed if it is beyond both the threshold and `z` times the noise.
Deviation CompareTiming(const v1::Timing& timing, const Expectation& expected, double threshold,
                        double z);

struct Shift {
  // The first run at the new level or, for a drift, the first that has left the old one.
  size_t index = 0;
  double ratio = 1;
  bool drift = false;
};

// The changes of level, oldest first. A single outlier between two other runs is not a change.
std::vector<Shift> FindShifts(const std::vector<double>& seconds, double threshold);

}  // namespace gradgate
