// The table `workers`: each registered worker, by the name under which it holds leases, and when it
// last called. Every function works within the caller's transaction.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

// Adds the worker. If it is there already, updates it only if it was last seen before `stale`.
void UpsertWorker(Transaction& store, const std::string& holder, const v1::Worker& worker,
                  absl::Time now, absl::Time stale);

// Moves the time when it was last seen back to `latest`, unless that time is earlier already.
void CapLastSeen(Transaction& store, const std::string& holder, absl::Time latest);

void DeleteWorker(Transaction& store, const std::string& holder);
void DeleteWorkersSeenBefore(Transaction& store, absl::Time time);

// In the order of their ids.
std::vector<v1::Worker> WorkersSeenSince(Transaction& store, const std::string& pool,
                                         absl::Time time);
bool WorkerExists(Transaction& store, const std::string& id, const std::string& pool);

}  // namespace gradgate::db
