// Builds every metric from the store at each scrape, so that all of them survive a restart.
#pragma once

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <vector>

#include "server/database.h"

namespace gradgate {

// A metric whose labels users choose keeps this many series: the most recently updated.
inline constexpr int kMaxSeries = 5000;

class Metrics : public prometheus::Collectable {
 public:
  explicit Metrics(Database& database) : database_(database) {}

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  Database& database_;
};

}  // namespace gradgate
