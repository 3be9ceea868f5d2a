// One lease loop: leases jobs, runs them, and keeps the coordinator told. Lives on one thread.
#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "proto/connection.h"
#include "worker/job_runner.h"

namespace gradgate {

class Slot {
 public:
  // Told the status of every call to the coordinator.
  using Observer = std::function<void(const absl::Status&)>;

  Slot(Connection connection, JobRunner::Options options, std::stop_token stop, Observer observer);

  absl::StatusOr<v1::ExecutorReply::Ready> Warm() { return runner_.Warm(); }

  // Works as a slot of `worker` until stopped, then gives back the jobs that it holds.
  void Serve(const v1::Worker& worker);

 private:
  absl::Status Exchange(int want, const std::stop_token& stop);
  bool Pulse();
  absl::StatusOr<v1::Chunk> Fetch(const std::string& digest);
  void RunLeases();
  void ReleaseAllBut(size_t kept);

  const Connection connection_;
  const std::stop_token stop_;
  const Observer observer_;
  JobRunner runner_;
  // Gathers reports and releases until a call has delivered them.
  v1::WorkRequest request_;
  // The first is running.
  std::deque<v1::WorkResponse::Lease> leases_;
  bool running_job_revoked_ = false;
  absl::Time last_call_;
  absl::Time run_adopted_;
};

}  // namespace gradgate
