#include "server/web/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <ranges>

#include "common/names.h"
#include "common/outcome.h"
#include "server/regression/history.h"
#include "server/queue/leases.h"
#include "server/queue/workers.h"
#include "server/queue/run_record.h"
#include "server/store/metrics.h"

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
  for (const Depth& depth : QueueDepths(store)) {
    const std::string device = depth.device.empty() ? "cpu" : depth.device;
    jobs.Add({{"device", device}, {"state", "queued"}})
        .Increment(static_cast<double>(depth.queued));
    jobs.Add({{"device", device}, {"state", "leased"}})
        .Increment(static_cast<double>(depth.leased));
  }
  for (const v1::Worker& worker : LiveWorkers(store, "", store.now())) {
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

void CollectWaits(Transaction& store, Registry& registry) {
  auto& waits = Gauges(registry, "gradgate_queue_wait_seconds",
                       "The longest that a run with queued jobs has gone without a lease.");
  for (const std::string device : {"cpu", "cuda"}) {
    auto& longest = waits.Add({{"device", device}});
    for (const Row& row :
         store.Run("SELECT created, served FROM runs WHERE state = $1 AND pool = '' AND 1 = "
                   "(SELECT 1 FROM jobs WHERE run = runs.number AND token = 0 "
                   "AND device IN ($2, $3) LIMIT 1)",
                   // Any worker can take a discovery, which names no device.
                   {v1::STATE_RUNNING, device, device == "cpu" ? std::string() : device})) {
      const absl::Time since = absl::FromUnixMicros(std::max(row[0].Int(), row[1].Int()));
      longest.Set(std::max(longest.Value(), absl::ToDoubleSeconds(store.now() - since)));
    }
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

// Returns the last finished run of each.
std::vector<v1::Run> CollectSchedules(Transaction& store, Registry& registry) {
  std::vector<v1::Run> finished;
  auto& outcomes = Gauges(registry, "gradgate_schedule_outcome",
                          "1 for the outcome of the schedule's last run.");
  auto& next = Gauges(registry, "gradgate_schedule_next_timestamp_seconds",
                      "When the schedule is next due.");
  auto& ended = Gauges(registry, "gradgate_schedule_last_end_timestamp_seconds",
                       "When its last run ended, or 0.");
  auto& succeeded = Gauges(registry, "gradgate_schedule_last_success_timestamp_seconds",
                           "When a run of it last ended with all well, or 0.");
  auto& verdicts =
      Gauges(registry, "gradgate_schedule_results", "Results of its last finished run.");
  auto& changes =
      Gauges(registry, "gradgate_schedule_comparisons", "Comparisons of its last finished run.");
  for (const Row& row :
       store.Run("SELECT name, next, ended, succeeded, outcome, finished_run FROM schedules", {})) {
    const Labels::value_type name("schedule", row[0].Text());
    next.Add({name}).Set(Count(row[1]) * 1e-6);
    ended.Add({name}).Set(Count(row[2]) * 1e-6);
    succeeded.Add({name}).Set(Count(row[3]) * 1e-6);
    for (int outcome = 0; outcome <= static_cast<int>(Outcome::kNoAnswer); ++outcome) {
      outcomes.Add({name, {"outcome", std::string(OutcomeName(static_cast<Outcome>(outcome)))}})
          .Set(row[2].Int() != 0 && row[4].Int() == outcome ? 1 : 0);
    }
    const RunRecord run = RunRecord::Load(store, row[5].Int());
    for (const auto& [verdict, count] : run.summary().verdicts())
      verdicts.Add({name, {"verdict", verdict}}).Set(count);
    for (const auto& [change, count] : run.summary().changes())
      changes.Add({name, {"change", change}}).Set(count);
    finished.push_back(run.summary());
  }
  return finished;
}

void CollectFailures(const Failures::Counts& counts, Registry& registry) {
  auto& failures = Gauges(registry, "gradgate_schedule_failures",
                          "Cases that failed or crashed in the schedule's last finished run.");
  for (const auto& [key, count] : counts | std::views::take(kMaxSeries)) {
    failures
        .Add({{"schedule", key.schedule},
              {"subject", key.subject},
              {"dtype", Name(key.dtype)},
              {"device", key.device},
              {"age", key.old ? "old" : "new"}})
        .Set(count);
  }
}

void CollectSlowdowns(Transaction& store, Registry& registry) {
  auto& slowdowns = Gauges(
      registry, "gradgate_slowdown_ratio",
      "Time over the baseline's, of confirmed slowdowns that are neither accepted nor muted.");
  // Only what the last finished run timed, so that a subject that has left the suite leaves this
  // too.
  for (const Row& row : store.Run(
           "SELECT description, ratio FROM series JOIN schedules ON name = series.schedule "
           "WHERE change = $1 AND EXISTS (SELECT 1 FROM points WHERE points.series = series.number "
           "AND run >= finished_run) ORDER BY ratio DESC LIMIT $2",
           {v1::CHANGE_SLOWER, kMaxSeries})) {
    const auto series = store.Parse<v1::Series>(row[0]);
    const v1::Result& of = series.of();
    if (Muted(store, of.subject(), of.case_(), store.now())) continue;
    auto& worst = slowdowns.Add({{"schedule", series.schedule()},
                                 {"subject", of.subject()},
                                 {"dtype", Name(of.dtype())},
                                 {"device", of.device()},
                                 {"phase", Name(series.phase())}});
    worst.Set(std::max(worst.Value(), row[1].Real()));
  }
}

absl::Status CollectAll(Database& database, Failures& failures, Registry& registry) {
  std::vector<v1::Run> finished;
  RETURN_IF_ERROR(database.Transact(Database::Access::kRead, [&](Transaction& store) {
    CollectFleet(store, registry);
    CollectWaits(store, registry);
    CollectTotals(store, registry);
    CollectSubjects(store, registry);
    finished = CollectSchedules(store, registry);
    CollectSlowdowns(store, registry);
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const Failures::Counts counts, failures.In(database, finished));
  CollectFailures(counts, registry);
  return absl::OkStatus();
}

}  // namespace

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  Registry all, none;
  const bool read = CollectAll(database_, failures_, all).ok();
  // Half a scrape would read as a fleet that has no workers.
  Registry& registry = read ? all : none;
  Gauges(registry, "gradgate_store_up", "Whether the store could be read for this scrape.")
      .Add({})
      .Set(read ? 1 : 0);
  return registry.Collect();
}

}  // namespace gradgate
