// Builds every metric from the store at each scrape, so that all of them survive a restart and all
// coordinators of a store agree. Thread-safe.
#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "server/store/database.h"
#include "server/web/failure_counts.h"

namespace gradgate {

// A metric whose labels users choose keeps this many series: the most recently updated.
inline constexpr int kMaxSeries = 5000;

class Metrics {
 public:
  explicit Metrics(Database& database) : database_(database) {}

  std::vector<prometheus::MetricFamily> Collect() const;

 private:
  Database& database_;
  mutable FailureCounter failures_;
};

}  // namespace gradgate
