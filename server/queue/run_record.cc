#include "server/queue/run_record.h"

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/outcome.h"
#include "common/steps.h"
#include "server/queue/fair_share.h"
#include "server/queue/plan.h"
#include "server/queue/retention.h"
#include "server/queue/workers.h"
#include "server/regression/history.h"
#include "server/regression/lost_cases.h"
#include "server/regression/regression_detector.h"
#include "server/store/jobs.h"
#include "server/store/schedules.h"
#include "server/store/timestamp.h"
#include "server/store/workers.h"

namespace gradgate {
namespace {

std::string UnusedId(Transaction& store) {
  absl::BitGen random;
  while (true) {
    std::string id = absl::StrCat(absl::Hex(absl::Uniform<uint32_t>(random), absl::kZeroPad8));
    if (!db::RunIdExists(store, id)) return id;
  }
}

// Finds a run that is about to be compared, and restarts its retention period.
absl::StatusOr<db::RunRow> UseForComparison(Transaction& store, const std::string& id,
                                            absl::Time now) {
  ASSIGN_OR_RETURN(db::RunRow run, db::FindRun(store, id));
  if (run.running()) {
    return absl::InvalidArgumentError(
        absl::StrCat("run ", run.summary.id(), " cannot be compared until it has ended"));
  }
  db::SetLastUse(store, run.number, now);
  return run;
}

}  // namespace

absl::StatusOr<RunRecord> RunRecord::Create(Transaction& store, const v1::RunSpec& spec,
                                            const Origin& origin, absl::Time now) {
  db::RunRow row{.action = spec.steps().empty() ? spec.options().action() : v1::ACTION_SUITE,
                 .baseline = origin.baseline};
  if (!spec.baseline().empty()) {
    ASSIGN_OR_RETURN(const db::RunRow baseline, UseForComparison(store, spec.baseline(), now));
    row.baseline = baseline.number;
  }
  row.summary.set_id(UnusedId(store));
  row.summary.set_state(v1::STATE_RUNNING);
  row.summary.set_schedule(origin.schedule);
  *row.summary.mutable_created() = TimestampOf(now);
  *row.summary.mutable_labels() = spec.labels();
  row.needs.set_pool(spec.pool());
  *row.needs.mutable_labels() = spec.worker_labels();
  RETURN_IF_ERROR(RetainChunks(store, row.summary.id(), spec.bundle()));
  row.number = db::InsertRun(store, row, spec, origin.request_id, now);
  RunRecord run(store, std::move(row));
  run.spec_ = spec;
  if (spec.results_of().empty()) {
    std::vector<v1::Job> discoveries(StepCount(spec));
    for (int step = 0; step < StepCount(spec); ++step) discoveries[step].set_step(step);
    run.Enqueue(discoveries);
  } else {
    ASSIGN_OR_RETURN(const db::RunRow source, UseForComparison(store, spec.results_of(), now));
    if (source.summary.state() != v1::STATE_FINISHED) {
      return absl::InvalidArgumentError(
          absl::StrCat("run ", source.summary.id(), " did not finish"));
    }
    run.CopyResults(source, now);
  }
  run.Save();
  return run;
}

const v1::RunSpec& RunRecord::Spec() const {
  return spec_ ? *spec_ : spec_.emplace(db::LoadSpec(*store_, row_.number));
}

v1::Action RunRecord::ActionOf(const v1::Job& job) const {
  return StepOf(Spec(), job.step()).options().action();
}

void RunRecord::Complete(const v1::Job& job, const v1::JobOutcome& outcome, absl::Time now) {
  // An earlier job of the same report may have ended the run.
  if (!row_.running()) return;
  --backlog_changes_[job.device()];
  row_.summary.set_jobs_done(summary().jobs_done() + 1);
  for (const v1::Result& result : outcome.results()) StoreOrRerun(job, result, now);
  if (job.subject().empty()) EnqueueDiscovered(job.step(), outcome, now);
  if (summary().jobs_done() == summary().jobs()) End(v1::STATE_FINISHED, "", now);
}

void RunRecord::End(v1::State state, std::string_view message, absl::Time now) {
  if (!row_.running()) return;
  for (const v1::Job& rerun : db::RerunsOf(*store_, row_.number)) {
    v1::Result unconfirmed = rerun.suspect();
    RegressionDetector::MarkInconclusive("the run ended before its rerun", unconfirmed);
    StoreResult(std::move(unconfirmed), now);
  }
  if (state == v1::STATE_FINISHED && row_.baseline != 0) {
    new_results_.Save(*store_);
    for (v1::Result& vanished : VanishedCases(*store_, row_, Spec())) AddResult(vanished);
  }
  row_.summary.set_state(state);
  row_.summary.set_message(message);
  *row_.summary.mutable_finished() = TimestampOf(now);
  db::DeleteJobsOfRun(*store_, row_.number);
  backlog_changes_.clear();
  Save();
  db::RecordScheduleEnd(*store_, row_.number, summary(), now);
}

void RunRecord::Enqueue(std::span<const v1::Job> jobs, const std::string& only_worker) {
  if (jobs.empty()) return;
  db::InsertJobs(*store_, row_.number, jobs, CostsOf(*store_, ActionOf(jobs.front()), jobs),
                 only_worker);
  for (const v1::Job& job : jobs) ++backlog_changes_[job.device()];
  row_.summary.set_jobs(summary().jobs() + std::ssize(jobs));
}

void RunRecord::EnqueueDiscovered(int step, const v1::JobOutcome& discovery, absl::Time now) {
  if (!discovery.refusal().empty()) return End(v1::STATE_REFUSED, discovery.refusal(), now);
  if (row_.action == v1::ACTION_LIST) {
    *row_.summary.mutable_subjects() = discovery.subjects();
    return;
  }
  const auto jobs = FanOut(Spec(), step, discovery, OfferedDevices(*store_, row_.needs, now),
                           kMaxJobsPerRun + StepCount(Spec()) - summary().jobs());
  if (!jobs.ok()) return End(v1::STATE_REFUSED, jobs.status().message(), now);
  Enqueue(*jobs);
}

void RunRecord::CopyResults(const db::RunRow& source, absl::Time now) {
  v1::Job job;
  job.set_timings_in_run(source.result_count() * v1::Phase_MAX);
  db::VisitResults(*store_, source.number, /*after=*/0, source.result_count(),
                   [&](v1::Result result, size_t /*bytes*/) {
                     result.clear_comparisons();
                     result.clear_baseline_verdict();
                     result.clear_lost();
                     job.set_step(result.step());
                     StoreOrRerun(job, std::move(result), now);
                     return true;
                   });
  if (summary().jobs() == 0) End(v1::STATE_FINISHED, "", now);
}

void RunRecord::StoreOrRerun(const v1::Job& job, v1::Result result, absl::Time now) {
  result.set_step(job.step());
  result.set_action(ActionOf(job));
  const std::optional<v1::Job> rerun =
      RegressionDetector(*store_, row_, Spec()).OnResult(job, result);
  if (!rerun) return StoreResult(std::move(result), now);
  // A rerun needs the hardware of the first timing, so it is reserved for that worker.
  const std::string& worker = rerun->suspect().worker();
  Enqueue({&*rerun, 1}, db::WorkerExists(*store_, worker, row_.needs.pool()) ? worker : "");
}

void RunRecord::AddResult(v1::Result& result) {
  const int64_t position = row_.result_count() + 1;
  result.set_id(absl::StrCat(summary().id(), "-", position));
  for (v1::Comparison& comparison : *result.mutable_comparisons())
    comparison.set_result(result.id());
  new_results_.Add(row_.number, position, CaseKey(result, StepOf(Spec(), result.step()).options()),
                   result);
  ++(*row_.summary.mutable_verdicts())[Name(result.verdict())];
  if (result.lost()) row_.summary.set_lost(summary().lost() + 1);
}

void RunRecord::StoreResult(v1::Result result, absl::Time now) {
  for (v1::Comparison& comparison : *result.mutable_comparisons()) {
    // A mute applies to comparisons with stored timings, and not to those of --against.
    const bool stored = row_.baseline != 0 || !summary().schedule().empty();
    comparison.set_muted(stored && Muted(*store_, result.subject(), result.case_(), now));
    ++(*row_.summary.mutable_changes())[comparison.muted() ? kMuted : Name(comparison.change())];
  }
  AddResult(result);
  if (row_.action == v1::ACTION_LIST || !Spec().results_of().empty()) return;
  RecordTimings(*store_, row_, StepOf(Spec(), result.step()).options(), result, now);
  // A private pool belongs to one local command, whose failures must not raise the fleet's alerts.
  if (!row_.needs.pool().empty()) return;
  totals_.Add(result);
  db::RecordLatest(*store_, result, now);
}

void RunRecord::Save() {
  new_results_.Save(*store_);
  totals_.Save(*store_);
  for (const auto& [device, change] : std::exchange(backlog_changes_, {})) {
    db::AddToBacklog(*store_, row_.number, device, change);
  }
  db::UpdateSummary(*store_, row_.number, summary());
}

}  // namespace gradgate
