// One lease loop: leases jobs, runs them, and sends heartbeats and results. Use it from one thread.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "common/connection.h"
#include "worker/job_runner.h"

namespace gradgate {

class Slot {
 public:
  // Shared by a worker's slots.
  struct Shared {
    // Set before any slot serves.
    std::unique_ptr<Connection> connection;
    // Called with the status of every call to the coordinator.
    std::function<void(const absl::Status&)> observer;
    // After `drain`, no job is started. After `stop`, running jobs are abandoned.
    std::stop_source drain;
    std::stop_source stop;
    // How many slots hold jobs, and when one last finished, in microseconds since the epoch.
    std::atomic<int> busy = 0;
    std::atomic<int64_t> last_busy = 0;
    mutable std::mutex mutex;
    // See Worker::LastingFailure. Guarded by `mutex`.
    absl::Status lasting_failure;
  };

  Slot(Shared& shared, const Executor::Options& options);

  // As in JobRunner.
  absl::StatusOr<v1::ExecutorReply::Ready> Start(const std::string& against_python) {
    return runner_.Start(against_python);
  }

  // Works as a slot of `worker` until drained, then gives back the jobs that it holds.
  void Serve(const v1::Worker& worker);

 private:
  // Makes one Work call, which asks for `want` jobs.
  absl::Status Exchange(int want, const std::stop_token& stop);
  // Sends a heartbeat if one is due. Returns whether the running job is still wanted.
  bool Heartbeat();
  void NoteFailure(const absl::Status& status, absl::Time now);
  absl::StatusOr<v1::Chunk> Fetch(const std::string& digest);
  void RunLeases();
  void AddReport(const v1::WorkResponse::Lease& lease, v1::JobOutcome outcome);
  void ReleaseAllBut(size_t kept);
  void Leave();

  Shared& shared_;
  // Gathers reports and releases until a call has delivered them.
  v1::WorkRequest request_;
  size_t report_bytes_ = 0;
  JobRunner runner_;
  // The first lease is the running job.
  std::deque<v1::WorkResponse::Lease> leases_;
  bool running_job_revoked_ = false;
  absl::Time next_heartbeat_;
  absl::Time run_started_;
  absl::Time failing_since_ = absl::InfiniteFuture();
};

}  // namespace gradgate
