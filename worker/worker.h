// A worker: slots that pull jobs from the coordinator, each on its own thread, until destroyed.
// Use it from one thread.
//
// Importing PyTorch is most of a short command's time. So the executors start in the constructor,
// and the caller can do the rest of its own start-up before it calls Connect.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/connection.h"
#include "worker/slot.h"

namespace gradgate {

// The number of cores that this process may use.
int UsableCores();

class Worker {
 public:
  struct Options {
    // The value of --python; see FindPython.
    std::string python;
    int slots = 1;
    std::map<std::string, std::string> labels;
    // A private pool is on the client's machine, and uses its files in place.
    std::string pool;
    // Start the other slots' executors only once the first is ready, so that they do not slow it.
    bool first_slot_first = false;
    // See JobRunner::Start.
    std::string against_python;
    // How long running jobs may go on once the worker is stopped.
    absl::Duration drain_timeout;
    // For each executor, in bytes. Zero: none.
    int64_t memory_limit = 0;
    // Called with the status of every call to the coordinator, from any slot's thread.
    std::function<void(const absl::Status&)> observer = [](const absl::Status&) {};
  };

  // Does not wait for the executors. After `stop`, the worker starts no job.
  Worker(Options options, const std::stop_token& stop);
  // Waits for running jobs, for at most the drain timeout.
  ~Worker();

  // Waits for the first executor, which says which devices and PyTorch there are.
  const absl::StatusOr<v1::Worker>& AwaitDescription() const { return description_.get(); }

  // Waits likewise, and then starts to take jobs. Call at most once.
  absl::Status Connect(const Connection& connection);

  // The error, once a slot's calls to the coordinator have failed for some seconds in a row.
  absl::Status LastingFailure() const;

  // How long no slot has held a job.
  absl::Duration IdleTime() const;

 private:
  void RunSlot(int index);
  void Attend(const std::stop_token& stop) const;

  const Options options_;
  Slot::Shared shared_;
  std::stop_callback<std::function<void()>> forward_stop_;
  std::promise<absl::StatusOr<v1::Worker>> described_;
  const std::shared_future<absl::StatusOr<v1::Worker>> description_;
  // Set by Connect, or by the destructor if that was never called.
  std::promise<void> connected_;
  const std::shared_future<void> connection_known_;
  // Destroyed after the slots. Otherwise the coordinator would count the worker as dead while they
  // drain.
  std::jthread attendance_;
  std::vector<std::future<void>> slots_;
};

}  // namespace gradgate
