// What workers ask of the coordinator. A job runs at least once, and exactly one outcome is kept:
// each lease has a fresh token, and the job leaves the queue in the transaction that stores its
// outcome. Every function works within the caller's transaction.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/queue/workers.h"
#include "server/store/database.h"

namespace gradgate {

// A job is set aside, with the verdict `error`, when this many workers were lost while they held
// it.
inline constexpr int kMaxLosses = 3;

// How long a worker whose connection has closed has to call again: two of its heartbeats.
inline constexpr absl::Duration kDisconnectGrace = absl::Milliseconds(1200);

// Stores reports, extends and releases leases, then leases jobs. Ignores other holders' leases.
// Repeating a request does no harm, and one that is refused has changed nothing.
absl::StatusOr<v1::WorkResponse> WorkAs(const LeaseHolder& holder, Transaction& store,
                                        const v1::WorkRequest& request, absl::Time now);

// The kind of transaction that WorkAs needs for this request.
Database::Access AccessFor(const v1::WorkRequest& request);

// The last part of WorkAs alone, for a call that is waiting for jobs.
void LeaseJobs(const LeaseHolder& holder, Transaction& store, const v1::WorkRequest& request,
               absl::Time now, v1::WorkResponse& response);

// Makes the holder's leases expire within kDisconnectGrace, unless it calls again.
void ShortenLeases(Transaction& store, const LeaseHolder& holder, absl::Time now);

// Queues again the jobs of expired leases: those of all workers, or of one.
void ExpireLeases(Transaction& store, absl::Time now);
void ExpireLeasesOf(Transaction& store, const LeaseHolder& holder, absl::Time now);

// Cancels the runs of private pools that have no worker left: their command was killed.
void CancelAbandonedRuns(Transaction& store, absl::Time now);

}  // namespace gradgate
