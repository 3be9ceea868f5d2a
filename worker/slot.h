// One lease loop: leases jobs, runs them, and keeps the coordinator told. Lives on one thread.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "common/connection.h"
#include "worker/job_runner.h"

namespace gradgate {

class Slot {
 public:
  // Shared by a worker's slots.
  struct Crew {
    Connection connection;
    // Told the status of every call to the coordinator.
    std::function<void(const absl::Status&)> observer;
    // After the first, no job is started. After the second, the running one is abandoned.
    std::stop_source drain;
    std::stop_source stop;
    // How many slots hold jobs, and when one last finished, in microseconds since the epoch.
    std::atomic<int> busy = 0;
    std::atomic<int64_t> last_busy = 0;
  };

  Slot(Crew& crew, const JobRunner::Options& options);

  absl::StatusOr<v1::ExecutorReply::Ready> Warm() { return runner_.Warm(); }

  // Works as a slot of `worker` until drained, then gives back the jobs that it holds.
  void Serve(const v1::Worker& worker);

 private:
  absl::Status Exchange(int want, const std::stop_token& stop);
  bool Pulse();
  absl::StatusOr<v1::Chunk> Fetch(const std::string& digest);
  void RunLeases();
  void AddReport(const v1::WorkResponse::Lease& lease, v1::JobOutcome outcome);
  void ReleaseAllBut(size_t kept);
  void Leave();

  Crew& crew_;
  // Gathers reports and releases until a call has delivered them.
  v1::WorkRequest request_;
  size_t report_bytes_ = 0;
  JobRunner runner_;
  // The first is running.
  std::deque<v1::WorkResponse::Lease> leases_;
  bool running_job_revoked_ = false;
  absl::Time next_heartbeat_;
  absl::Time run_adopted_;
};

}  // namespace gradgate
