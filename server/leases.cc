#include "server/leases.h"

#include <algorithm>
#include <limits>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "proto/steps.h"
#include "proto/verdicts.h"
#include "server/roster.h"
#include "server/run_record.h"

namespace gradgate {
namespace {

constexpr int kMaxLeasesPerCall = 256;

void Finish(Transaction& store, const v1::Attempt& attempt, const v1::JobOutcome& outcome,
            absl::Time now) {
  if (const auto row = store.First(
          "DELETE FROM jobs WHERE number = $1 AND token = $2 AND token <> 0 RETURNING run, job",
          {attempt.job(), attempt.token()})) {
    RunRecord::Load(store, (*row)[0].Int()).Complete(store.Parse<v1::Job>((*row)[1]), outcome, now);
  }
}

void Requeue(Transaction& store, const v1::Attempt& attempt, int losses) {
  store.Run(
      "UPDATE jobs SET token = 0, expires = NULL, losses = losses + $3 "
      "WHERE number = $1 AND token = $2",
      {attempt.job(), attempt.token(), losses});
}

bool Extend(Transaction& store, const v1::Attempt& attempt, absl::Time now) {
  return store
      .First(
          "UPDATE jobs SET expires = $3 WHERE number = $1 AND token = $2 AND token <> 0 RETURNING "
          "1",
          {attempt.job(), attempt.token(), absl::ToUnixMicros(now + kLease)})
      .has_value();
}

// Leases jobs of one run, all for one device.
void LeaseFrom(Transaction& store, int64_t run, const std::string& device,
               const v1::WorkRequest& request, absl::Time now, v1::WorkResponse& response) {
  thread_local absl::BitGen random;
  for (const Row& row : store.Run(
           "SELECT number, losses, job FROM jobs WHERE run = $1 AND token = 0 AND device = $2 "
           "AND only_worker IN ('', $4) ORDER BY number LIMIT $3",
           {run, device, std::min(request.want(), kMaxLeasesPerCall), request.worker().id()})) {
    // A job that has lost a worker goes alone, so that its neighbours are not blamed again.
    const bool suspect = row[1].Int() > 0;
    if (suspect && !response.leases().empty()) break;
    v1::WorkResponse::Lease& lease = *response.add_leases();
    lease.mutable_attempt()->set_job(row[0].Int());
    lease.mutable_attempt()->set_token(
        absl::Uniform<int64_t>(random, 1, std::numeric_limits<int64_t>::max()));
    *lease.mutable_job() = store.Parse<v1::Job>(row[2]);
    store.Run("UPDATE jobs SET token = $2, expires = $3 WHERE number = $1",
              {row[0], lease.attempt().token(), absl::ToUnixMicros(now + kLease)});
    if (suspect) break;
  }
}

// Runs take turns, the one served longest ago first, so a small check never waits out a sweep.
// A schedule's run gets only the slots that no other run can use.
void Lease(Transaction& store, const v1::WorkRequest& request, absl::Time now,
           v1::WorkResponse& response) {
  // Discoveries have no device. CUDA jobs come before CPU jobs, which any worker can take.
  std::vector<std::string> devices(request.worker().devices().begin(),
                                   request.worker().devices().end());
  std::ranges::sort(devices, std::greater());
  devices.insert(devices.begin(), "");
  for (const Row& run :
       store.Run("SELECT number, id, needs FROM runs WHERE state = $1 AND pool = $2 "
                 "ORDER BY schedule <> '', id = $3 DESC, served, number",
                 {v1::STATE_RUNNING, request.worker().pool(),
                  request.prefer_known_run() ? request.known_run() : ""})) {
    if (!HasLabels(request.worker().labels(), store.Parse<v1::Worker>(run[2]).labels())) continue;
    for (const std::string& device : devices) {
      LeaseFrom(store, run[0].Int(), device, request, now, response);
      if (response.leases().empty()) continue;
      store.Run("UPDATE runs SET served = $2 WHERE number = $1", {run[0], absl::ToUnixMicros(now)});
      response.set_run(run[1].Text());
      if (response.run() != request.known_run()) {
        *response.mutable_spec() = RunRecord::Load(store, run[0].Int()).Spec();
      }
      return;
    }
  }
}

v1::JobOutcome SetAside(const v1::Job& job) {
  const std::string message =
      absl::StrCat("set aside: ", kMaxLosses, " workers were lost while they held this job");
  v1::JobOutcome outcome;
  for (const std::string& name : job.cases()) {
    *outcome.add_results() =
        ResultOf(TaskOf(job, name, v1::MODE_UNSPECIFIED), v1::VERDICT_ERROR, message);
  }
  if (job.cases().empty()) *outcome.add_results() = ResultOf({}, v1::VERDICT_ERROR, message);
  return outcome;
}

}  // namespace

absl::StatusOr<v1::WorkResponse> Work(Transaction& store, const v1::WorkRequest& request,
                                      absl::Time now) {
  if (request.worker().id().empty()) return absl::InvalidArgumentError("the worker has no id");
  MarkAlive(store, request.worker(), now);
  v1::WorkResponse response;
  for (const auto& report : request.reports())
    Finish(store, report.attempt(), report.outcome(), now);
  for (const v1::Attempt& attempt : request.released()) Requeue(store, attempt, 0);
  for (const v1::Attempt& attempt : request.held()) {
    if (!Extend(store, attempt, now)) response.add_revoked(attempt.job());
  }
  if (request.leaving()) {
    MarkGone(store, request.worker());
  } else if (request.want() > 0) {
    Lease(store, request, now, response);
  }
  return response;
}

void ExpireLeases(Transaction& store, absl::Time now) {
  for (const Row& row : store.Run("SELECT number, token, losses, job FROM jobs WHERE expires < $1",
                                  {absl::ToUnixMicros(now)})) {
    v1::Attempt attempt;
    attempt.set_job(row[0].Int());
    attempt.set_token(row[1].Int());
    if (row[2].Int() + 1 < kMaxLosses) {
      Requeue(store, attempt, 1);
    } else {
      Finish(store, attempt, SetAside(store.Parse<v1::Job>(row[3])), now);
    }
  }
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

}  // namespace gradgate
