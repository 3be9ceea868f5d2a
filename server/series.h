// The tables behind /metrics: totals, and each case's latest verdict and timings.
#pragma once

#include <array>

#include "absl/time/time.h"
#include "proto/run.pb.h"
#include "server/database.h"

namespace gradgate {

// Upper bounds of the histogram of case durations, in seconds.
inline constexpr std::array kDurationBuckets = {0.001, 0.01, 0.1, 1.0, 10.0, 60.0};

void RecordInSeries(Transaction& store, v1::Action action, const v1::Result& result,
                    absl::Time now);

// Drops the series of subjects that nobody has run for two weeks.
void ForgetStaleSeries(Transaction& store, absl::Time now);

}  // namespace gradgate
