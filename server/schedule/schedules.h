// Stored schedules, and what fires them.
//
// A firing creates its run and moves the schedule's next time in one transaction, so it happens
// exactly once, even across restarts. The next time is counted from the firing. So all the times
// that were missed during downtime, or while the last run was still going, give one run together.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/history.pb.h"
#include "server/store/database.h"

namespace gradgate {

// The body of the call of the same name.
absl::StatusOr<v1::Schedules> EditSchedules(Transaction& store, const v1::ScheduleRequest& request,
                                            absl::Time now);

// Not thread-safe, but any number may share a store.
class Scheduler {
 public:
  // Fetches the schedule's repository, reads its suite and uploads the files. May take minutes.
  using Checkout = std::function<absl::StatusOr<v1::RunSpec>(const v1::Schedule&)>;
  using Clock = std::function<absl::Time()>;

  // With a `pool`, fires only what was triggered in it. Only the shared fleet, whose pool is
  // empty, also fires by the clock.
  Scheduler(Database& database, std::string pool, Checkout checkout, Clock clock);

  // Starts a run for each schedule that is due. If its checkout fails, the run is refused with the
  // reason, unless that is Cancelled.
  absl::Status Tick();

 private:
  // Does nothing if the schedule's last run is no longer `last_run`.
  absl::Status Fire(const v1::Schedule& schedule, int64_t last_run);

  Database& database_;
  const std::string pool_;
  const Checkout checkout_;
  const Clock clock_;
};

}  // namespace gradgate
