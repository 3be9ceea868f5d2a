// The coordinator's periodic work. Not thread-safe, but any number may share a store.
#pragma once

#include <deque>
#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/store/database.h"
#include "server/queue/workers.h"

namespace gradgate {

class Janitor {
 public:
  explicit Janitor(Database& database) : database_(database) {}

  // The worker's connection has closed. Unless it calls again at once, its jobs are queued again.
  void NoteHangUp(Transaction& store, const Holder& holder, absl::Time now);

  // Call often; it acts once a second, and when a hang-up is due. Returns whether it has written.
  absl::StatusOr<bool> Tick(absl::Time now);

 private:
  Database& database_;
  std::optional<absl::Time> last_round_;
  absl::Time awake_since_;
  // With the times at which they are due, the earliest first.
  std::deque<std::pair<absl::Time, Holder>> hang_ups_;
};

}  // namespace gradgate
