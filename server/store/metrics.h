// The tables behind /metrics: totals, and each case's latest verdict and timings.
#pragma once

#include <array>
#include <map>
#include <string>
#include <tuple>

#include "absl/time/time.h"
#include "proto/run.pb.h"
#include "server/store/database.h"

namespace gradgate {

// Upper bounds of the histogram of case durations, in seconds.
inline constexpr std::array kDurationBuckets = {0.001, 0.01, 0.1, 1.0, 10.0, 60.0};

// Adds results up, so that a batch of them costs few writes.
class Totals {
 public:
  void Add(const v1::Result& result);
  // Adds the sums to the store's, and starts again.
  void Save(Transaction& store);

 private:
  // Results and their seconds, by verdict, dtype, device and bucket.
  std::map<std::tuple<int, int, std::string, int64_t>, std::pair<int64_t, double>> sums_;
};

void RecordLatest(Transaction& store, const v1::Result& result, absl::Time now);

// Drops the series of subjects that nobody has run for two weeks.
void ForgetStaleSeries(Transaction& store, absl::Time now);

}  // namespace gradgate
