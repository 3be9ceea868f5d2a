// What workers ask of the coordinator. A job runs at least once, and exactly one outcome is kept:
// each lease has a fresh token, and the job leaves the queue in the transaction that stores it.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/database.h"

namespace gradgate {

// A job is set aside, with the verdict `error`, when it has outlived this many workers.
inline constexpr int kMaxLosses = 3;

// Takes reports, extends and releases leases, then leases jobs. Repeating a request does no harm.
absl::StatusOr<v1::WorkResponse> Work(Transaction& store, const v1::WorkRequest& request,
                                      absl::Time now);

// Queues again the jobs of workers that have fallen silent.
void ExpireLeases(Transaction& store, absl::Time now);

// Cancels the runs of private pools that have no worker left: their command was killed.
void CancelOrphans(Transaction& store, absl::Time now);

}  // namespace gradgate
