#include "server/queue/run_record.h"

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/outcome.h"
#include "common/steps.h"
#include "server/store/timestamp.h"
#include "server/regression/history.h"
#include "server/regression/regression_detector.h"
#include "server/queue/plan.h"
#include "server/queue/retention.h"
#include "server/queue/workers.h"
#include "server/queue/fair_share.h"

namespace gradgate {
namespace {

constexpr size_t kJobsInsertedAtOnce = 1024;

std::string UnusedId(Transaction& store) {
  absl::BitGen random;
  while (true) {
    std::string id = absl::StrCat(absl::Hex(absl::Uniform<uint32_t>(random), absl::kZeroPad8));
    if (!store.First("SELECT 1 FROM runs WHERE id = $1", {id})) return id;
  }
}

// A run that another is compared with, which then counts as new for its retention.
absl::StatusOr<RunRecord> Consult(Transaction& store, const std::string& id, absl::Time now) {
  ASSIGN_OR_RETURN(RunRecord run, RunRecord::Find(store, id));
  if (run.running()) {
    return absl::InvalidArgumentError(
        absl::StrCat("run ", run.summary().id(), " cannot be compared until it has ended"));
  }
  store.Run("UPDATE runs SET used = $2 WHERE number = $1", {run.number(), absl::ToUnixMicros(now)});
  return run;
}

}  // namespace

absl::StatusOr<RunRecord> RunRecord::Create(Transaction& store, const v1::RunSpec& spec,
                                            Origin origin, absl::Time now) {
  if (!spec.baseline().empty()) {
    ASSIGN_OR_RETURN(const RunRecord baseline, Consult(store, spec.baseline(), now));
    origin.baseline = baseline.number();
  }
  v1::Run summary;
  summary.set_id(UnusedId(store));
  summary.set_state(v1::STATE_RUNNING);
  summary.set_schedule(origin.schedule);
  *summary.mutable_created() = TimestampOf(now);
  *summary.mutable_labels() = spec.labels();
  RETURN_IF_ERROR(HoldChunks(store, summary.id(), spec.bundle()));
  v1::Worker needs;
  needs.set_pool(spec.pool());
  *needs.mutable_labels() = spec.worker_labels();
  const std::optional<Row> created = store.First(
      "INSERT INTO runs (number, id, request_id, action, pool, state, created, share, summary, "
      "schedule, baseline, used, needs) VALUES ((SELECT coalesce(max(number), 0) + 1 FROM runs), "
      "$1, $2, $3, $4, $5, $6, 0, $7, $8, $9, $6, $10) RETURNING number",
      {summary.id(), origin.request_id.empty() ? Value() : origin.request_id,
       spec.steps().empty() ? spec.options().action() : v1::ACTION_SUITE, spec.pool(),
       summary.state(), absl::ToUnixMicros(now), summary, origin.schedule, origin.baseline, needs});
  RunRecord run = Load(store, created ? (*created)[0].Int() : 0);
  run.spec_ = spec;
  store.Run("INSERT INTO specs VALUES ($1, $2)", {run.number_, spec});
  if (spec.results_of().empty()) {
    std::vector<v1::Job> discoveries(StepCount(spec));
    for (int step = 0; step < StepCount(spec); ++step) discoveries[step].set_step(step);
    run.Enqueue(discoveries);
  } else {
    ASSIGN_OR_RETURN(const RunRecord source, Consult(store, spec.results_of(), now));
    if (source.summary().state() != v1::STATE_FINISHED) {
      return absl::InvalidArgumentError(
          absl::StrCat("run ", source.summary().id(), " did not finish"));
    }
    run.TakeResults(source, now);
  }
  run.Save();
  return run;
}

RunRecord RunRecord::Load(Transaction& store, int64_t number) {
  RunRecord run(store, number);
  if (const auto row = store.First(
          "SELECT needs, action, summary, baseline FROM runs WHERE number = $1", {number})) {
    run.needs_ = store.Parse<v1::Worker>((*row)[0]);
    run.action_ = static_cast<v1::Action>((*row)[1].Int());
    run.summary_ = store.Parse<v1::Run>((*row)[2]);
    run.baseline_ = (*row)[3].Int();
  }
  return run;
}

absl::StatusOr<RunRecord> RunRecord::Find(Transaction& store, const std::string& id) {
  const std::string start = absl::AsciiStrToLower(id);
  const std::vector<Row> rows =
      store.Run("SELECT number FROM runs WHERE id >= $1 AND id < $2 LIMIT 2", {start, start + "~"});
  if (rows.empty() || id.empty()) {
    return absl::NotFoundError(absl::StrCat("no run '", id, "'; `gradgate runs` lists them"));
  }
  if (rows.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("several runs start with '", id, "'"));
  }
  return Load(store, rows[0][0].Int());
}

int64_t RunRecord::results() const {
  int64_t total = 0;
  for (const auto& [verdict, count] : summary_.verdicts()) total += count;
  return total;
}

const v1::RunSpec& RunRecord::Spec() const {
  if (spec_) return *spec_;
  const auto row = store_->First("SELECT spec FROM specs WHERE run = $1", {number_});
  return spec_.emplace(row ? store_->Parse<v1::RunSpec>((*row)[0]) : v1::RunSpec());
}

v1::Action RunRecord::ActionOf(const v1::Job& job) const {
  return StepOf(Spec(), job.step()).options().action();
}

void RunRecord::Complete(const v1::Job& job, const v1::JobOutcome& outcome, absl::Time now) {
  // An earlier job of the same report may have ended it.
  if (!running()) return;
  --backlog_changes_[job.device()];
  summary_.set_jobs_done(summary_.jobs_done() + 1);
  for (const v1::Result& result : outcome.results()) Admit(job, result, now);
  if (job.subject().empty()) Expand(job.step(), outcome, now);
  if (summary_.jobs_done() == summary_.jobs()) End(v1::STATE_FINISHED, "", now);
}

void RunRecord::End(v1::State state, std::string_view message, absl::Time now) {
  if (!running()) return;
  for (const Row& row :
       store_->Run("SELECT job FROM jobs WHERE run = $1 AND rerun = 1", {number_})) {
    v1::Result suspect = store_->Parse<v1::Job>(row[0]).suspect();
    Judge::GiveUp("the run ended before its rerun", suspect);
    Append(std::move(suspect), now);
  }
  summary_.set_state(state);
  summary_.set_message(message);
  *summary_.mutable_finished() = TimestampOf(now);
  store_->Run("DELETE FROM jobs WHERE run = $1", {number_});
  store_->Run("DELETE FROM backlog WHERE run = $1", {number_});
  backlog_changes_.clear();
  Save();
  store_->Run(
      "UPDATE schedules SET ended = $2, outcome = $3, "
      "succeeded = CASE WHEN $3 = $4 THEN $2 ELSE succeeded END, "
      "finished_run = CASE WHEN $5 = $6 THEN $1 ELSE finished_run END WHERE last_run = $1",
      {number_, absl::ToUnixMicros(now), OutcomeOf(summary_), Outcome::kOk, state,
       v1::STATE_FINISHED});
}

void RunRecord::Enqueue(std::span<const v1::Job> jobs) {
  if (jobs.empty()) return;
  const std::vector<int64_t> costs = CostsOf(*store_, ActionOf(jobs.front()), jobs);
  int64_t last = store_->First("SELECT max(number) FROM jobs", {}).value_or(Row(1))[0].Int();
  std::vector<Row> rows;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const v1::Job& job = jobs[i];
    // A rerun is kept for the worker that took the first timing, whose hardware it needs.
    const std::string& worker = job.suspect().worker();
    const bool kept =
        job.has_suspect() &&
        store_->First("SELECT 1 FROM workers WHERE id = $1 AND pool = $2", {worker, needs_.pool()});
    rows.push_back({++last, number_, job.device(), costs[i], job.has_suspect(),
                    kept ? worker : std::string(), job});
    ++backlog_changes_[job.device()];
    if (rows.size() == kJobsInsertedAtOnce || i + 1 == jobs.size()) {
      store_->Insert("jobs (number, run, device, cost, rerun, only_worker, job)",
                     std::exchange(rows, {}));
    }
  }
  summary_.set_jobs(summary_.jobs() + std::ssize(jobs));
}

void RunRecord::Expand(int step, const v1::JobOutcome& discovery, absl::Time now) {
  if (!discovery.refusal().empty()) return End(v1::STATE_REFUSED, discovery.refusal(), now);
  if (action_ == v1::ACTION_LIST) {
    *summary_.mutable_subjects() = discovery.subjects();
    return;
  }
  const auto jobs = FanOut(Spec(), step, discovery, OfferedDevices(*store_, needs_, now),
                           kMaxJobsPerRun + StepCount(Spec()) - summary_.jobs());
  if (!jobs.ok()) return End(v1::STATE_REFUSED, jobs.status().message(), now);
  Enqueue(*jobs);
}

void RunRecord::TakeResults(const RunRecord& source, absl::Time now) {
  v1::Job job;
  job.set_timings_in_run(source.results() * v1::Phase_MAX);
  for (const Row& row : store_->Run("SELECT result FROM results WHERE run = $1 ORDER BY position",
                                    {source.number()})) {
    auto result = store_->Parse<v1::Result>(row[0]);
    result.clear_comparisons();
    result.clear_baseline_verdict();
    job.set_step(result.step());
    Admit(job, std::move(result), now);
  }
  if (summary_.jobs() == 0) End(v1::STATE_FINISHED, "", now);
}

void RunRecord::Admit(const v1::Job& job, v1::Result result, absl::Time now) {
  result.set_step(job.step());
  result.set_action(ActionOf(job));
  if (const std::optional<v1::Job> rerun = Judge(*store_, *this).Hear(job, result)) {
    Enqueue({&*rerun, 1});
  } else {
    Append(std::move(result), now);
  }
}

void RunRecord::Append(v1::Result result, absl::Time now) {
  const int64_t position = results() + 1;
  result.set_id(absl::StrCat(summary_.id(), "-", position));
  for (v1::Comparison& comparison : *result.mutable_comparisons()) {
    comparison.set_result(result.id());
    // A mute is about a subject's history, and says nothing of a rival that is named outright.
    const bool stored = baseline_ != 0 || !summary_.schedule().empty();
    comparison.set_muted(stored && Muted(*store_, result.subject(), result.case_(), now));
    ++(*summary_.mutable_changes())[comparison.muted() ? kMuted : Name(comparison.change())];
  }
  const v1::Options& options = StepOf(Spec(), result.step()).options();
  new_results_.push_back({number_, position, CaseKey(result, options), result});
  ++(*summary_.mutable_verdicts())[Name(result.verdict())];
  if (action_ == v1::ACTION_LIST || !Spec().results_of().empty()) return;
  RecordTimings(*store_, number_, summary_, options, result, now);
  // A private pool is somebody's own command, whose failures must not page the fleet's keeper.
  if (!needs_.pool().empty()) return;
  totals_.Add(result);
  RecordLatest(*store_, result, now);
}

void RunRecord::Save() {
  store_->Insert("results", std::exchange(new_results_, {}));
  totals_.Save(*store_);
  for (const auto& [device, change] : std::exchange(backlog_changes_, {})) {
    store_->Run(
        "INSERT INTO backlog VALUES ($1, $2, $3) "
        "ON CONFLICT (run, device) DO UPDATE SET jobs = backlog.jobs + $3",
        {number_, device, change});
  }
  store_->Run("UPDATE runs SET state = $2, summary = $3 WHERE number = $1",
              {number_, summary_.state(), summary_});
}

}  // namespace gradgate
