#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "absl/time/clock.h"
#include "proto/names.h"
#include "server/roster.h"
#include "server/series.h"

namespace gradgate {
namespace {

using prometheus::Labels;
using prometheus::Registry;

prometheus::Family<prometheus::Gauge>& Gauges(Registry& registry, const char* name,
                                              const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

template <typename Enum>
std::string NameIn(const Value& cell) {
  return Name(static_cast<Enum>(cell.Int()));
}

double Count(const Value& cell) { return static_cast<double>(cell.Int()); }

// The labels of a row that starts with subject, dtype and device, and `more`.
Labels SubjectLabels(const Row& row, Labels more = {}) {
  more.insert({{"subject", row[0].Text()},
               {"dtype", NameIn<v1::Dtype>(row[1])},
               {"device", row[2].Text()}});
  return more;
}

void CollectFleet(Transaction& store, Registry& registry) {
  auto& jobs = Gauges(registry, "gradgate_jobs", "Unfinished jobs.");
  auto& workers = Gauges(registry, "gradgate_workers", "Live workers that offer the device.");
  auto& slots = Gauges(registry, "gradgate_worker_slots", "Slots of live workers.").Add({});
  for (const char* device : {"cpu", "cuda"}) {
    workers.Add({{"device", device}});
    for (const char* state : {"queued", "leased"}) jobs.Add({{"device", device}, {"state", state}});
  }
  for (const Row& row : store.Run(
           "SELECT device, token = 0, count(*) FROM jobs "
           "WHERE run IN (SELECT number FROM runs WHERE state = $1 AND pool = '') GROUP BY 1, 2",
           {v1::STATE_RUNNING})) {
    jobs.Add({{"device", row[0].Text().empty() ? "cpu" : row[0].Text()},
              {"state", row[1].Int() != 0 ? "queued" : "leased"}})
        .Increment(Count(row[2]));
  }
  for (const v1::Worker& worker : LiveWorkers(store, "", absl::Now())) {
    slots.Increment(worker.slots());
    for (const std::string& device : worker.devices())
      workers.Add({{"device", device}}).Increment();
  }
  auto& runs = Gauges(registry, "gradgate_runs", "Stored runs.");
  for (const Row& row :
       store.Run("SELECT state, count(*) FROM runs WHERE pool = '' GROUP BY 1", {})) {
    runs.Add({{"state", NameIn<v1::State>(row[0])}}).Set(Count(row[1]));
  }
}

void CollectTotals(Transaction& store, Registry& registry) {
  auto& results = prometheus::BuildCounter()
                      .Name("gradgate_results_total")
                      .Help("Results stored.")
                      .Register(registry);
  auto& durations = prometheus::BuildHistogram()
                        .Name("gradgate_case_duration_seconds")
                        .Help("Time taken to check or to time one case.")
                        .Register(registry);
  const std::vector<double> bounds(kDurationBuckets.begin(), kDurationBuckets.end());
  for (const Row& row :
       store.Run("SELECT verdict, dtype, device, bucket, results, seconds FROM totals", {})) {
    results
        .Add({{"verdict", NameIn<v1::Verdict>(row[0])},
              {"dtype", NameIn<v1::Dtype>(row[1])},
              {"device", row[2].Text()}})
        .Increment(Count(row[4]));
    std::vector<double> increments(bounds.size() + 1);
    increments.at(row[3].Int()) = Count(row[4]);
    durations.Add({{"device", row[2].Text()}}, bounds).ObserveMultiple(increments, row[5].Real());
  }
}

void CollectSubjects(Transaction& store, Registry& registry) {
  auto& cases = Gauges(registry, "gradgate_subject_cases", "Cases by their latest verdict.");
  // Failures first, so that the cap never hides one behind passes.
  for (const Row& row : store.Run("SELECT subject, dtype, device, verdict, count(*) FROM "
                                  "latest_checks GROUP BY 1, 2, 3, 4 "
                                  "ORDER BY verdict IN ($2, $3) DESC, max(updated) DESC LIMIT $1",
                                  {kMaxSeries, v1::VERDICT_FAIL, v1::VERDICT_CRASH})) {
    cases.Add(SubjectLabels(row, {{"verdict", NameIn<v1::Verdict>(row[3])}})).Set(Count(row[4]));
  }
  auto& errors =
      Gauges(registry, "gradgate_gradient_error_ratio",
             "Largest gradient disagreement in the latest checks, over its typical size.");
  auto& resolutions = Gauges(registry, "gradgate_gradient_resolution_ratio",
                             "Coarsest resolution of the latest gradient checks.");
  for (const Row& row :
       store.Run("SELECT subject, dtype, device, max(error), max(resolution) FROM latest_checks "
                 "WHERE error IS NOT NULL GROUP BY 1, 2, 3 ORDER BY max(updated) DESC LIMIT $1",
                 {kMaxSeries})) {
    errors.Add(SubjectLabels(row)).Set(row[3].Real());
    resolutions.Add(SubjectLabels(row)).Set(row[4].Real());
  }
  auto& timings = Gauges(registry, "gradgate_timing_seconds", "Latest median time of one call.");
  for (const Row& row :
       store.Run("SELECT subject, dtype, device, case_name, mode, variant, phase, seconds "
                 "FROM latest_timings ORDER BY updated DESC LIMIT $1",
                 {kMaxSeries})) {
    timings
        .Add(SubjectLabels(row, {{"case", row[3].Text()},
                                 {"mode", NameIn<v1::Mode>(row[4])},
                                 {"variant", NameIn<v1::Variant>(row[5])},
                                 {"phase", NameIn<v1::Phase>(row[6])}}))
        .Set(row[7].Real());
  }
}

}  // namespace

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  Registry registry;
  const absl::Status status = database_.Transact(Database::Access::kRead, [&](Transaction& store) {
    CollectFleet(store, registry);
    CollectTotals(store, registry);
    CollectSubjects(store, registry);
    return absl::OkStatus();
  });
  Gauges(registry, "gradgate_store_up", "Whether the store could be read for this scrape.")
      .Add({})
      .Set(status.ok() ? 1 : 0);
  return registry.Collect();
}

}  // namespace gradgate
