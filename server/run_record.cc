#include "server/run_record.h"

#include <google/protobuf/util/time_util.h>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "proto/names.h"
#include "server/plan.h"
#include "server/roster.h"
#include "server/series.h"

namespace gradgate {
namespace {

google::protobuf::Timestamp Timestamp(absl::Time time) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(time));
}

std::string UnusedId(Transaction& store) {
  absl::BitGen random;
  while (true) {
    std::string id = absl::StrCat(absl::Hex(absl::Uniform<uint32_t>(random), absl::kZeroPad8));
    if (!store.First("SELECT 1 FROM runs WHERE id = $1", {id})) return id;
  }
}

}  // namespace

RunRecord RunRecord::Create(Transaction& store, const v1::RunSpec& spec,
                            const std::string& request_id, absl::Time now) {
  v1::Run summary;
  summary.set_id(UnusedId(store));
  summary.set_state(v1::STATE_RUNNING);
  *summary.mutable_created() = Timestamp(now);
  const std::optional<Row> created = store.First(
      "INSERT INTO runs (id, request_id, action, pool, state, created, served, summary) "
      "VALUES ($1, $2, $3, $4, $5, $6, 0, $7) RETURNING number",
      {summary.id(), request_id.empty() ? Value() : request_id, spec.options().action(),
       spec.pool(), summary.state(), absl::ToUnixMicros(now), summary});
  RunRecord run = Load(store, created ? (*created)[0].Int() : 0);
  store.Run("INSERT INTO specs VALUES ($1, $2)", {run.number_, spec});
  run.Enqueue(v1::Job());
  run.Save();
  return run;
}

RunRecord RunRecord::Load(Transaction& store, int64_t number) {
  RunRecord run(store, number);
  if (const auto row =
          store.First("SELECT pool, action, summary FROM runs WHERE number = $1", {number})) {
    run.pool_ = (*row)[0].Text();
    run.action_ = static_cast<v1::Action>((*row)[1].Int());
    run.summary_ = store.Parse<v1::Run>((*row)[2]);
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

v1::RunSpec RunRecord::Spec() const {
  const auto row = store_->First("SELECT spec FROM specs WHERE run = $1", {number_});
  return row ? store_->Parse<v1::RunSpec>((*row)[0]) : v1::RunSpec();
}

void RunRecord::Complete(const v1::Job& job, const v1::JobOutcome& outcome, absl::Time now) {
  summary_.set_jobs_done(summary_.jobs_done() + 1);
  for (const v1::Result& result : outcome.results()) Append(result, now);
  if (job.subject().empty()) Expand(outcome, now);
  if (summary_.jobs_done() == summary_.jobs()) End(v1::STATE_FINISHED, "", now);
  Save();
}

void RunRecord::End(v1::State state, std::string_view message, absl::Time now) {
  if (!running()) return;
  summary_.set_state(state);
  summary_.set_message(message);
  *summary_.mutable_finished() = Timestamp(now);
  store_->Run("DELETE FROM jobs WHERE run = $1", {number_});
  store_->Run("UPDATE runs SET state = $2, summary = $3 WHERE number = $1",
              {number_, state, summary_});
}

void RunRecord::Enqueue(const v1::Job& job) {
  store_->Run("INSERT INTO jobs (run, device, job) VALUES ($1, $2, $3)",
              {number_, job.device(), job});
  summary_.set_jobs(summary_.jobs() + 1);
}

void RunRecord::Expand(const v1::JobOutcome& discovery, absl::Time now) {
  if (!discovery.refusal().empty()) return End(v1::STATE_REFUSED, discovery.refusal(), now);
  if (action_ == v1::ACTION_LIST) {
    *summary_.mutable_subjects() = discovery.subjects();
    return;
  }
  const auto jobs = FanOut(Spec(), discovery, OfferedDevices(*store_, pool_, now));
  if (!jobs.ok()) return End(v1::STATE_REFUSED, jobs.status().message(), now);
  for (const v1::Job& job : *jobs) Enqueue(job);
}

void RunRecord::Append(v1::Result result, absl::Time now) {
  const int64_t position = results() + 1;
  result.set_id(absl::StrCat(summary_.id(), "-", position));
  store_->Run("INSERT INTO results VALUES ($1, $2, $3)", {number_, position, result});
  ++(*summary_.mutable_verdicts())[Name(result.verdict())];
  // A private pool is somebody's own command, whose failures must not page the fleet's keeper.
  if (pool_.empty() && action_ != v1::ACTION_LIST) RecordInSeries(*store_, action_, result, now);
}

void RunRecord::Save() {
  store_->Run("UPDATE runs SET summary = $2 WHERE number = $1", {number_, summary_});
}

}  // namespace gradgate
