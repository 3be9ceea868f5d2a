// The coordinator's periodic work: it expires leases, cancels abandoned runs and prunes the store.
// Not thread-safe, but any number may share a store.
#pragma once

#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/queue/workers.h"
#include "server/store/database.h"

namespace gradgate {

class Maintenance {
 public:
  explicit Maintenance(Database& database) : database_(database) {}

  // The worker's connection has closed. Its jobs are queued again unless it calls within
  // kDisconnectGrace.
  void OnDisconnect(Transaction& store, const LeaseHolder& holder, absl::Time now);

  // Call often. It acts once a second, and when a disconnected worker's grace ends. Returns whether
  // it has written.
  absl::StatusOr<bool> Tick(absl::Time now);

 private:
  Database& database_;
  std::optional<absl::Time> last_round_;
  absl::Time available_since_;
  // With the end of each one's grace, the earliest first.
  std::deque<std::pair<absl::Time, LeaseHolder>> disconnects_;
};

}  // namespace gradgate
