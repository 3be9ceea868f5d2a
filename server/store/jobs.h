// The tables `jobs` (every unfinished job, with its lease), `backlog` (how many there are) and
// `costs` (how long each took last time). Every function works within the caller's transaction.
//
// A function that takes a `holder` and an attempt acts only if that holder has the job's lease with
// that attempt's token.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

// Queues the jobs. `costs` has the expected milliseconds of each. Unless `only_worker` is empty, no
// other worker may lease them. The caller must also call AddToBacklog.
void InsertJobs(Transaction& store, int64_t run, std::span<const v1::Job> jobs,
                std::span<const int64_t> costs, const std::string& only_worker);
void AddToBacklog(Transaction& store, int64_t run, const std::string& device, int64_t change);

// Drops the run's jobs and its backlog.
void DeleteJobsOfRun(Transaction& store, int64_t run);

// The run's unfinished jobs that repeat a timing.
std::vector<v1::Job> RerunsOf(Transaction& store, int64_t run);

bool HasQueuedJob(Transaction& store, int64_t run, const std::string& device);

// Lets any worker lease the jobs that were reserved for a worker which is no longer registered.
void ClearStaleReservations(Transaction& store);

struct QueuedJob {
  int64_t number = 0;
  // How many workers were lost while they held it.
  int64_t losses = 0;
  v1::Job job;
};
// Locks up to `limit` queued jobs that `worker` may take, the most costly first. Skips those that
// another transaction has locked.
std::vector<QueuedJob> LockQueuedJobs(Transaction& store, int64_t run, const std::string& device,
                                      const std::string& worker, int limit);

void SetLease(Transaction& store, const std::string& holder, const v1::Attempt& attempt, int slot,
              absl::Time expires);
std::optional<absl::Time> LeaseExpiry(Transaction& store, const std::string& holder,
                                      const v1::Attempt& attempt);
void SetLeaseExpiry(Transaction& store, const v1::Attempt& attempt, absl::Time expires);
// Makes all of the holder's leases expire by `latest`.
void CapLeaseExpiries(Transaction& store, const std::string& holder, absl::Time latest);
std::vector<v1::Attempt> LeasesOfSlot(Transaction& store, const std::string& holder, int slot);

// Ends the lease, and queues the job again.
void RequeueJob(Transaction& store, const std::string& holder, const v1::Attempt& attempt,
                int added_losses);

struct ExpiredLease {
  std::string holder;
  v1::Attempt attempt;
  int64_t losses = 0;
  v1::Job job;
};
// Locks the expired leases of one holder, or of all. Skips those that another transaction has
// locked.
std::vector<ExpiredLease> LockExpiredLeases(Transaction& store,
                                            const std::optional<std::string>& holder,
                                            absl::Time now);

struct FinishedJob {
  int64_t run = 0;
  // What InsertJobs was given.
  int64_t cost = 0;
  v1::Job job;
  // Points into the reports.
  const v1::JobOutcome* outcome = nullptr;
};
using Reports = google::protobuf::RepeatedPtrField<v1::WorkRequest::Report>;
// Removes the reported jobs from the queue, in one round trip, and returns those that it removed.
std::vector<FinishedJob> DeleteReportedJobs(Transaction& store, const std::string& holder,
                                            const Reports& reports);

// The shared fleet's unfinished jobs for one device. Discovery jobs have an empty device.
struct QueueDepth {
  std::string device;
  int64_t queued = 0;
  int64_t leased = 0;
};
std::vector<QueueDepth> QueueDepths(Transaction& store);

// A job's subject, and the text that tells it from the subject's other jobs. Both are Indexable.
using CostKey = std::pair<std::string, std::string>;

// In milliseconds, for the subjects from `first` to `last`.
absl::flat_hash_map<CostKey, int64_t> LoadCosts(Transaction& store, const std::string& first,
                                                const std::string& last);
void SetCost(Transaction& store, const CostKey& key, int64_t milliseconds, absl::Time now);
void DeleteCost(Transaction& store, const CostKey& key);

}  // namespace gradgate::db
