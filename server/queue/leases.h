// What workers ask of the coordinator. A job runs at least once, and exactly one outcome is kept:
// each lease has a fresh token, and the job leaves the queue in the transaction that stores it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"
#include "server/queue/workers.h"

namespace gradgate {

// A job is set aside, with the verdict `error`, when it has outlived this many workers.
inline constexpr int kMaxLosses = 3;

// How long a worker whose connection has closed has to call again. Two of its heartbeats.
inline constexpr absl::Duration kHangUpGrace = absl::Milliseconds(1200);

// Takes reports, extends and releases leases, then leases jobs. Only the holder's own leases count.
// Repeating a request does no harm, and one that is refused has changed nothing.
absl::StatusOr<v1::WorkResponse> WorkAs(const Holder& holder, Transaction& store,
                                        const v1::WorkRequest& request, absl::Time now);

// What the transaction of WorkAs needs.
Database::Access AccessFor(const v1::WorkRequest& request);

// The last part of WorkAs alone, for a call that is waiting for jobs.
void LeaseJobs(const Holder& holder, Transaction& store, const v1::WorkRequest& request,
               absl::Time now, v1::WorkResponse& response);

// Leaves the holder kHangUpGrace of its leases.
void ShortenLeases(Transaction& store, const Holder& holder, absl::Time now);

// Queues again the jobs of workers that have fallen silent: of all, or of one.
void ExpireLeases(Transaction& store, absl::Time now);
void ExpireLeasesOf(Transaction& store, const Holder& holder, absl::Time now);

// Cancels the runs of private pools that have no worker left: their command was killed.
void CancelOrphans(Transaction& store, absl::Time now);

// The shared fleet's unfinished jobs for one device. Discoveries have none.
struct Depth {
  std::string device;
  int64_t queued = 0;
  int64_t leased = 0;
};
std::vector<Depth> QueueDepths(Transaction& store);

}  // namespace gradgate
