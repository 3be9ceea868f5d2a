#include "server/queue/leases.h"

#include <algorithm>
#include <limits>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/verdicts.h"
#include "server/queue/run_record.h"
#include "server/queue/fair_share.h"

namespace gradgate {
namespace {

constexpr int kMaxLeasesPerCall = 1024;
// Stands in for a batch's time until it is reported, so that runs take turns meanwhile.
constexpr double kLeaseChargeSeconds = 0.1;
constexpr double kLongestResultSeconds = 30 * 24 * 3600;

using Reports = google::protobuf::RepeatedPtrField<v1::WorkRequest::Report>;

double SecondsOf(const v1::JobOutcome& outcome) {
  double seconds = 0;
  for (const v1::Result& result : outcome.results()) {
    if (result.seconds() > 0) seconds += std::min(result.seconds(), kLongestResultSeconds);
  }
  return seconds;
}

// Here and below, `coalesce` keeps the planners to the primary key.
void Finish(Transaction& store, const Holder& holder, const Reports& reports, absl::Time now) {
  std::vector<Row> attempts;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, const v1::JobOutcome*> outcomes;
  for (const auto& report : reports) {
    attempts.push_back({report.attempt().job(), report.attempt().token(), holder.name});
    outcomes.try_emplace({attempts.back()[0].Int(), attempts.back()[1].Int()}, &report.outcome());
  }
  std::map<int64_t, std::vector<Row>> by_run;
  for (Row& row : store.RunEach(
           "DELETE FROM jobs WHERE number = $1 AND token = $2 AND coalesce(holder, '') = $3 "
           "RETURNING run, number, token, cost, job",
           attempts)) {
    by_run[row[0].Int()].push_back(std::move(row));
  }
  for (const auto& [number, rows] : by_run) {
    RunRecord run = RunRecord::Load(store, number);
    double slot_seconds = 0;
    for (const Row& row : rows) {
      const auto job = store.Parse<v1::Job>(row[4]);
      const v1::JobOutcome& outcome = *outcomes.at({row[1].Int(), row[2].Int()});
      RecordCost(store, run.ActionOf(job), job, row[3].Int(), SecondsOf(outcome), now);
      slot_seconds += SecondsOf(outcome);
      run.Complete(job, outcome, now);
    }
    run.Save();
    Charge(store, number, slot_seconds, now);
  }
}

void Requeue(Transaction& store, const Holder& holder, const v1::Attempt& attempt, int losses) {
  store.Run(
      "UPDATE jobs SET token = 0, holder = NULL, losses = losses + $4 "
      "WHERE number = $1 AND token = $2 AND coalesce(holder, '') = $3",
      {attempt.job(), attempt.token(), holder.name, losses});
}

v1::Attempt AttemptIn(const Row& row) {
  v1::Attempt attempt;
  attempt.set_job(row[0].Int());
  attempt.set_token(row[1].Int());
  return attempt;
}

// Takes back what was leased to the slot in an answer that it never got.
void RequeueUnknown(Transaction& store, const Holder& holder, const v1::WorkRequest& request) {
  for (const Row& row : store.Run("SELECT number, token FROM jobs WHERE holder = $1 AND slot = $2",
                                  {holder.name, request.slot()})) {
    if (std::ranges::count(request.held(), row[0].Int(), &v1::Attempt::job) == 0) {
      Requeue(store, holder, AttemptIn(row), 0);
    }
  }
}

bool Extend(Transaction& store, const Holder& holder, const v1::Attempt& attempt, absl::Time now) {
  const auto row = store.First(
      "SELECT expires FROM jobs WHERE number = $1 AND token = $2 AND coalesce(holder, '') = $3",
      {attempt.job(), attempt.token(), holder.name});
  if (row && (*row)[0].Int() < absl::ToUnixMicros(now + kLease - kRenewal)) {
    store.Run("UPDATE jobs SET expires = $3 WHERE number = $1 AND token = $2",
              {attempt.job(), attempt.token(), absl::ToUnixMicros(now + kLease)});
  }
  return row.has_value();
}

// Leases jobs of one run, all for one device.
void LeaseFrom(const Holder& holder, Transaction& store, int64_t run, const std::string& device,
               const v1::WorkRequest& request, absl::Time now, v1::WorkResponse& response) {
  thread_local absl::BitGen random;
  const auto token = absl::Uniform<int64_t>(random, 1, std::numeric_limits<int64_t>::max());
  for (const Row& row : store.Run(
           "SELECT number, losses, job FROM jobs WHERE run = $1 AND token = 0 AND device = $2 AND "
           "only_worker IN ('', $4) ORDER BY cost DESC, number LIMIT $3 FOR UPDATE SKIP LOCKED",
           {run, device, std::min(request.want(), kMaxLeasesPerCall), request.worker().id()})) {
    // A job that has lost a worker goes alone, so that its neighbours are not blamed again.
    const bool suspect = row[1].Int() > 0;
    if (suspect && !response.leases().empty()) break;
    v1::WorkResponse::Lease& lease = *response.add_leases();
    lease.mutable_attempt()->set_job(row[0].Int());
    lease.mutable_attempt()->set_token(token);
    *lease.mutable_job() = store.Parse<v1::Job>(row[2]);
    store.Run("UPDATE jobs SET token = $2, holder = $3, slot = $4, expires = $5 WHERE number = $1",
              {row[0], token, holder.name, request.slot(), absl::ToUnixMicros(now + kLease)});
    if (suspect) break;
  }
}

v1::JobOutcome SetAside(const v1::Job& job, const Holder& last) {
  const std::string message =
      absl::StrCat("set aside: ", kMaxLosses, " workers were lost while they held this job, last ",
                   last.worker());
  v1::JobOutcome outcome;
  for (const std::string& name : job.cases()) {
    *outcome.add_results() =
        ResultOf(TaskOf(job, name, v1::MODE_UNSPECIFIED), v1::VERDICT_ERROR, message);
  }
  if (job.cases().empty()) *outcome.add_results() = ResultOf({}, v1::VERDICT_ERROR, message);
  return outcome;
}

// Of the holders whose names lie in this range.
void Expire(Transaction& store, const std::string& first, const std::string& last, absl::Time now) {
  for (const Row& row :
       store.Run("SELECT number, token, holder, losses, job FROM jobs "
                 "WHERE holder BETWEEN $1 AND $2 AND expires < $3 FOR UPDATE SKIP LOCKED",
                 {first, last, absl::ToUnixMicros(now)})) {
    const Holder holder{row[2].Text()};
    if (row[3].Int() + 1 < kMaxLosses) {
      Requeue(store, holder, AttemptIn(row), 1);
      continue;
    }
    Reports reports;
    *reports.Add()->mutable_attempt() = AttemptIn(row);
    *reports[0].mutable_outcome() = SetAside(store.Parse<v1::Job>(row[4]), holder);
    Finish(store, holder, reports, now);
  }
}

}  // namespace

absl::StatusOr<v1::WorkResponse> WorkAs(const Holder& holder, Transaction& store,
                                        const v1::WorkRequest& request, absl::Time now) {
  RETURN_IF_ERROR(Validate(request.worker()));
  MarkAlive(store, holder, request.worker(), now);
  v1::WorkResponse response;
  Finish(store, holder, request.reports(), now);
  for (const v1::Attempt& attempt : request.released()) Requeue(store, holder, attempt, 0);
  if (request.missed_answer()) RequeueUnknown(store, holder, request);
  for (const v1::Attempt& attempt : request.held()) {
    if (!Extend(store, holder, attempt, now)) response.add_revoked(attempt.job());
  }
  if (request.leaving()) {
    MarkGone(store, holder);
  } else if (request.want() > 0) {
    LeaseJobs(holder, store, request, now, response);
  }
  return response;
}

Database::Access AccessFor(const v1::WorkRequest& request) {
  return request.reports().empty() && request.released().empty() && !request.missed_answer()
             ? Database::Access::kLease
             : Database::Access::kWrite;
}

void LeaseJobs(const Holder& holder, Transaction& store, const v1::WorkRequest& request,
               absl::Time now, v1::WorkResponse& response) {
  // Discoveries have no device. CUDA jobs come before CPU jobs, which any worker can take.
  std::vector<std::string> devices(request.worker().devices().begin(),
                                   request.worker().devices().end());
  std::ranges::sort(devices, std::greater());
  devices.insert(devices.begin(), "");
  OfferRuns(store, request, [&](int64_t run, const std::string& id) {
    for (const std::string& device : devices) {
      if (response.leases().empty()) LeaseFrom(holder, store, run, device, request, now, response);
    }
    if (response.leases().empty()) return false;
    Charge(store, run, kLeaseChargeSeconds, now);
    response.set_run(id);
    if (id != request.known_run()) *response.mutable_spec() = RunRecord::Load(store, run).Spec();
    return true;
  });
}

void ShortenLeases(Transaction& store, const Holder& holder, absl::Time now) {
  store.Run("UPDATE jobs SET expires = $2 WHERE holder = $1 AND expires > $2",
            {holder.name, absl::ToUnixMicros(now + kHangUpGrace)});
  MarkSilentSince(store, holder, now + kHangUpGrace - kLease);
}

// A holder's name starts with a hexadecimal digit.
void ExpireLeases(Transaction& store, absl::Time now) { Expire(store, "", "~", now); }

void ExpireLeasesOf(Transaction& store, const Holder& holder, absl::Time now) {
  Expire(store, holder.name, holder.name, now);
}

void CancelOrphans(Transaction& store, absl::Time now) {
  for (const Row& row :
       store.Run("SELECT number, pool FROM runs WHERE state = $1 AND pool <> '' AND created < $2",
                 {v1::STATE_RUNNING, absl::ToUnixMicros(now - kLease)})) {
    if (!LiveWorkers(store, row[1].Text(), now).empty()) continue;
    RunRecord::Load(store, row[0].Int())
        .End(v1::STATE_CANCELLED, "the command that ran it was killed", now);
  }
}

std::vector<Depth> QueueDepths(Transaction& store) {
  std::vector<Depth> depths;
  for (const Row& row : store.Run(
           "SELECT device, CAST(sum(jobs) AS BIGINT), CAST(sum((SELECT count(*) FROM jobs WHERE "
           "run = backlog.run AND token > 0 AND device = backlog.device)) AS BIGINT) FROM backlog "
           "WHERE run IN (SELECT number FROM runs WHERE state = $1 AND pool = '') GROUP BY 1",
           {v1::STATE_RUNNING})) {
    depths.push_back({row[0].Text(), row[1].Int() - row[2].Int(), row[2].Int()});
  }
  return depths;
}

}  // namespace gradgate
