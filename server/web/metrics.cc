#include "server/web/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <ranges>

#include "common/names.h"
#include "common/outcome.h"
#include "server/queue/workers.h"
#include "server/regression/history.h"
#include "server/store/history.h"
#include "server/store/jobs.h"
#include "server/store/metrics.h"
#include "server/store/runs.h"
#include "server/store/schedules.h"

namespace gradgate {
namespace {

using prometheus::Labels;
using prometheus::Registry;

prometheus::Family<prometheus::Gauge>& Gauges(Registry& registry, const char* name,
                                              const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

// Prometheus has only doubles.
double Count(int64_t count) { return static_cast<double>(count); }

double UnixSeconds(absl::Time time) { return Count(absl::ToUnixMicros(time)) * 1e-6; }

Labels SubjectLabels(const db::SubjectKey& key, Labels more = {}) {
  more.insert({{"subject", key.subject}, {"dtype", Name(key.dtype)}, {"device", key.device}});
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
  for (const db::QueueDepth& depth : db::QueueDepths(store)) {
    const std::string device = depth.device.empty() ? "cpu" : depth.device;
    jobs.Add({{"device", device}, {"state", "queued"}}).Increment(Count(depth.queued));
    jobs.Add({{"device", device}, {"state", "leased"}}).Increment(Count(depth.leased));
  }
  for (const v1::Worker& worker : LiveWorkers(store, "", store.now())) {
    slots.Increment(worker.slots());
    for (const std::string& device : worker.devices()) {
      workers.Add({{"device", device}}).Increment();
    }
  }
  auto& runs = Gauges(registry, "gradgate_runs", "Stored runs.");
  for (const auto& [state, count] : db::RunCounts(store)) {
    runs.Add({{"state", Name(state)}}).Set(Count(count));
  }
}

void CollectWaits(Transaction& store, Registry& registry) {
  auto& waits = Gauges(registry, "gradgate_queue_wait_seconds",
                       "The longest that a run with queued jobs has gone without a lease.");
  for (const std::string device : {"cpu", "cuda"}) {
    auto& longest = waits.Add({{"device", device}});
    for (const absl::Time since : db::WaitingSince(store, device)) {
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
  const std::vector<double> bounds(db::kDurationBuckets.begin(), db::kDurationBuckets.end());
  for (const db::Total& total : db::Totals(store)) {
    results
        .Add({{"verdict", Name(total.verdict)},
              {"dtype", Name(total.dtype)},
              {"device", total.device}})
        .Increment(Count(total.results));
    std::vector<double> increments(bounds.size() + 1);
    increments.at(total.bucket) = Count(total.results);
    durations.Add({{"device", total.device}}, bounds).ObserveMultiple(increments, total.seconds);
  }
}

void CollectSubjects(Transaction& store, Registry& registry) {
  auto& cases = Gauges(registry, "gradgate_subject_cases", "Cases by their latest verdict.");
  for (const db::VerdictCount& count : db::LatestVerdicts(store, kMaxSeries)) {
    cases.Add(SubjectLabels(count.key, {{"verdict", Name(count.verdict)}})).Set(Count(count.cases));
  }
  auto& errors =
      Gauges(registry, "gradgate_gradient_error_ratio",
             "Largest gradient disagreement in the latest checks, over its typical size.");
  auto& resolutions = Gauges(registry, "gradgate_gradient_resolution_ratio",
                             "Coarsest resolution of the latest gradient checks.");
  for (const db::GradientAccuracy& accuracy : db::LatestGradientAccuracies(store, kMaxSeries)) {
    errors.Add(SubjectLabels(accuracy.key)).Set(accuracy.error);
    resolutions.Add(SubjectLabels(accuracy.key)).Set(accuracy.resolution);
  }
  auto& timings = Gauges(registry, "gradgate_timing_seconds", "Latest median time of one call.");
  for (const db::LatestTiming& timing : db::LatestTimings(store, kMaxSeries)) {
    timings
        .Add(SubjectLabels(timing.key, {{"case", timing.case_name},
                                        {"mode", Name(timing.mode)},
                                        {"variant", Name(timing.variant)},
                                        {"phase", Name(timing.phase)}}))
        .Set(timing.seconds);
  }
}

// Returns each schedule's last finished run.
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
  for (const db::ScheduleStatus& schedule : db::ScheduleStatuses(store)) {
    const Labels::value_type name("schedule", schedule.name);
    next.Add({name}).Set(UnixSeconds(schedule.next));
    ended.Add({name}).Set(UnixSeconds(schedule.last_end));
    succeeded.Add({name}).Set(UnixSeconds(schedule.last_success));
    for (int value = 0; value <= static_cast<int>(Outcome::kNoAnswer); ++value) {
      const auto outcome = static_cast<Outcome>(value);
      outcomes.Add({name, {"outcome", std::string(OutcomeName(outcome))}})
          .Set(schedule.last_outcome == outcome ? 1 : 0);
    }
    const v1::Run& run =
        finished.emplace_back(db::LoadRun(store, schedule.last_finished_run).summary);
    for (const auto& [verdict, count] : run.verdicts()) {
      verdicts.Add({name, {"verdict", verdict}}).Set(count);
    }
    for (const auto& [change, count] : run.changes()) {
      changes.Add({name, {"change", change}}).Set(count);
    }
  }
  return finished;
}

void CollectFailures(const FailureCounter::Counts& counts, Registry& registry) {
  auto& failures = Gauges(registry, "gradgate_schedule_failures",
                          "Cases that failed or crashed in the schedule's last finished run.");
  for (const auto& [key, count] : counts | std::views::take(kMaxSeries)) {
    failures
        .Add(SubjectLabels({key.subject, key.dtype, key.device},
                           {{"schedule", key.schedule}, {"age", key.old ? "old" : "new"}}))
        .Set(count);
  }
}

void CollectSlowdowns(Transaction& store, Registry& registry) {
  auto& slowdowns = Gauges(
      registry, "gradgate_slowdown_ratio",
      "Time over the baseline's, of confirmed slowdowns that are neither accepted nor muted.");
  for (const auto& [series, ratio] : db::Slowdowns(store, kMaxSeries)) {
    const v1::Result& of = series.of();
    if (Muted(store, of.subject(), of.case_(), store.now())) continue;
    auto& worst = slowdowns.Add(
        SubjectLabels({of.subject(), of.dtype(), of.device()},
                      {{"schedule", series.schedule()}, {"phase", Name(series.phase())}}));
    worst.Set(std::max(worst.Value(), ratio));
  }
}

absl::Status CollectAll(Database& database, FailureCounter& failures, Registry& registry) {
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
  ASSIGN_OR_RETURN(const FailureCounter::Counts counts, failures.Count(database, finished));
  CollectFailures(counts, registry);
  return absl::OkStatus();
}

}  // namespace

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  Registry all, none;
  const bool read = CollectAll(database_, failures_, all).ok();
  // After an error no partial values are exported: they would look like a fleet with no workers.
  Registry& registry = read ? all : none;
  Gauges(registry, "gradgate_store_up", "Whether the store could be read for this scrape.")
      .Add({})
      .Set(read ? 1 : 0);
  return registry.Collect();
}

}  // namespace gradgate
