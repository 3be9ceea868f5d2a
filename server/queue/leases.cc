#include "server/queue/leases.h"

#include <algorithm>
#include <limits>
#include <map>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "common/pool_claim.h"
#include "common/status_macros.h"
#include "common/verdicts.h"
#include "server/queue/fair_share.h"
#include "server/queue/run_record.h"
#include "server/store/jobs.h"
#include "server/store/runs.h"
#include "server/store/workers.h"

namespace gradgate {
namespace {

// Bounds the size of one answer.
constexpr int kMaxLeasesPerCall = 1024;
// Charged when jobs are leased, so that runs take turns even before any time has been reported.
constexpr double kLeaseChargeSeconds = 0.1;
// A worker's report of a longer time is cut to this, which keeps sums finite.
constexpr double kLongestResultSeconds = 30 * 24 * 3600;

double SecondsOf(const v1::JobOutcome& outcome) {
  double seconds = 0;
  for (const v1::Result& result : outcome.results()) {
    if (result.seconds() > 0) seconds += std::min(result.seconds(), kLongestResultSeconds);
  }
  return seconds;
}

void CompleteJobs(Transaction& store, const LeaseHolder& holder, const db::Reports& reports,
                  absl::Time now) {
  const std::vector<db::FinishedJob> finished = db::DeleteReportedJobs(store, holder.name, reports);
  std::map<int64_t, std::vector<const db::FinishedJob*>> by_run;
  for (const db::FinishedJob& done : finished) by_run[done.run].push_back(&done);
  for (const auto& [number, jobs] : by_run) {
    RunRecord run(store, db::LoadRun(store, number));
    double slot_seconds = 0;
    for (const db::FinishedJob* done : jobs) {
      const double seconds = SecondsOf(*done->outcome);
      RecordCost(store, run.ActionOf(done->job), done->job, done->cost, seconds, now);
      slot_seconds += seconds;
      run.Complete(done->job, *done->outcome, now);
    }
    run.Save();
    ChargeSlotTime(store, number, slot_seconds, now);
  }
}

// Takes back the jobs that were leased to the slot in an answer that it never received.
void RequeueUndelivered(Transaction& store, const LeaseHolder& holder,
                        const v1::WorkRequest& request) {
  for (const v1::Attempt& attempt : db::LeasesOfSlot(store, holder.name, request.slot())) {
    if (std::ranges::count(request.held(), attempt.job(), &v1::Attempt::job) == 0) {
      db::RequeueJob(store, holder.name, attempt, /*added_losses=*/0);
    }
  }
}

// Returns whether the holder still has the lease.
bool ExtendLease(Transaction& store, const LeaseHolder& holder, const v1::Attempt& attempt,
                 absl::Time now) {
  const std::optional<absl::Time> expires = db::LeaseExpiry(store, holder.name, attempt);
  if (expires && *expires < now + kLeaseDuration - kRenewalInterval) {
    db::SetLeaseExpiry(store, attempt, now + kLeaseDuration);
  }
  return expires.has_value();
}

// Leases jobs of one run, all for one device.
void LeaseFrom(const LeaseHolder& holder, Transaction& store, int64_t run,
               const std::string& device, const v1::WorkRequest& request, absl::Time now,
               v1::WorkResponse& response) {
  thread_local absl::BitGen random;
  const auto token = absl::Uniform<int64_t>(random, 1, std::numeric_limits<int64_t>::max());
  for (db::QueuedJob& queued : db::LockQueuedJobs(store, run, device, request.worker().id(),
                                                  std::min(request.want(), kMaxLeasesPerCall))) {
    // A job that has lost a worker is leased alone. If it kills another, no other job counts a
    // loss.
    const bool alone = queued.losses > 0;
    if (alone && !response.leases().empty()) break;
    v1::WorkResponse::Lease& lease = *response.add_leases();
    lease.mutable_attempt()->set_job(queued.number);
    lease.mutable_attempt()->set_token(token);
    *lease.mutable_job() = std::move(queued.job);
    db::SetLease(store, holder.name, lease.attempt(), request.slot(), now + kLeaseDuration);
    if (alone) break;
  }
}

v1::JobOutcome SetAsideOutcome(const v1::Job& job, const LeaseHolder& last) {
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

void RequeueOrSetAside(Transaction& store, const std::vector<db::ExpiredLease>& expired,
                       absl::Time now) {
  for (const db::ExpiredLease& lease : expired) {
    if (lease.losses + 1 < kMaxLosses) {
      db::RequeueJob(store, lease.holder, lease.attempt, /*added_losses=*/1);
      continue;
    }
    const LeaseHolder holder{lease.holder};
    db::Reports reports;
    *reports.Add()->mutable_attempt() = lease.attempt;
    *reports[0].mutable_outcome() = SetAsideOutcome(lease.job, holder);
    CompleteJobs(store, holder, reports, now);
  }
}

}  // namespace

absl::StatusOr<v1::WorkResponse> WorkAs(const LeaseHolder& holder, Transaction& store,
                                        const v1::WorkRequest& request, absl::Time now) {
  RETURN_IF_ERROR(Validate(request.worker()));
  MarkAlive(store, holder, request.worker(), now);
  v1::WorkResponse response;
  CompleteJobs(store, holder, request.reports(), now);
  for (const v1::Attempt& attempt : request.released()) {
    db::RequeueJob(store, holder.name, attempt, /*added_losses=*/0);
  }
  if (request.missed_answer()) RequeueUndelivered(store, holder, request);
  for (const v1::Attempt& attempt : request.held()) {
    if (!ExtendLease(store, holder, attempt, now)) response.add_revoked(attempt.job());
  }
  if (request.leaving()) {
    db::DeleteWorker(store, holder.name);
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

void LeaseJobs(const LeaseHolder& holder, Transaction& store, const v1::WorkRequest& request,
               absl::Time now, v1::WorkResponse& response) {
  // Discovery jobs have no device. CUDA jobs come before CPU jobs, which any worker can take.
  std::vector<std::string> devices(request.worker().devices().begin(),
                                   request.worker().devices().end());
  std::ranges::sort(devices, std::greater());
  devices.insert(devices.begin(), "");
  OfferRuns(store, request, [&](int64_t run, const std::string& id) {
    for (const std::string& device : devices) {
      if (response.leases().empty()) LeaseFrom(holder, store, run, device, request, now, response);
    }
    if (response.leases().empty()) return false;
    ChargeSlotTime(store, run, kLeaseChargeSeconds, now);
    response.set_run(id);
    if (id != request.known_run()) *response.mutable_spec() = db::LoadSpec(store, run);
    return true;
  });
}

void ShortenLeases(Transaction& store, const LeaseHolder& holder, absl::Time now) {
  db::CapLeaseExpiries(store, holder.name, now + kDisconnectGrace);
  db::CapLastSeen(store, holder.name, now + kDisconnectGrace - kLeaseDuration);
}

void ExpireLeases(Transaction& store, absl::Time now) {
  RequeueOrSetAside(store, db::LockExpiredLeases(store, std::nullopt, now), now);
}

void ExpireLeasesOf(Transaction& store, const LeaseHolder& holder, absl::Time now) {
  RequeueOrSetAside(store, db::LockExpiredLeases(store, holder.name, now), now);
}

void CancelAbandonedRuns(Transaction& store, absl::Time now) {
  for (const db::PrivateRun& run : db::UnfinishedPrivateRuns(store, now - kLeaseDuration)) {
    if (!LiveWorkers(store, run.pool, now).empty() || PoolIsClaimed(run.pool)) continue;
    RunRecord(store, db::LoadRun(store, run.number))
        .End(v1::STATE_CANCELLED, "the command that ran it was killed", now);
  }
}

}  // namespace gradgate
