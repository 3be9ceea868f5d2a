// What a series of medians, one for each run, says. Pure functions.
#pragma once

#include <cstddef>
#include <vector>

#include "proto/run.pb.h"
#include "common/statistics.h"

namespace gradgate {

// The standard deviation of log(seconds) from run to run. Changes of level do not inflate it, and
// a series too short to say gets that of a quiet machine.
double RunNoise(const std::vector<double>& seconds);

// Whether a timing with that contention shared its core, unlike one with the `usual`. Zero is
// unknown.
bool Disturbed(double contention, double usual);

// What earlier runs lead one to expect.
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

// One timing against stored ones. It is the same within the threshold or twice the noise, and has
// changed beyond both the threshold and `z` times the noise.
Deviation Deviate(const v1::Timing& timing, const Expectation& expected, double threshold,
                  double z);

struct Shift {
  // The first run at the new level or, for a drift, the first that has left the old one.
  size_t index = 0;
  double ratio = 1;
  bool drift = false;
};

// The changes of level, oldest first. A single odd run between two others is none.
std::vector<Shift> FindShifts(const std::vector<double>& seconds, double threshold);

}  // namespace gradgate
