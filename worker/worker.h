// A worker: slots that pull jobs from the coordinator, each on its own thread, until destroyed.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/connection.h"
#include "worker/installation.h"
#include "worker/slot.h"

namespace gradgate {

// The cores that this process may use.
int UsableCores();

class Worker {
 public:
  struct Options {
    ExecutorCommands commands;
    int slots = 1;
    std::map<std::string, std::string> labels;
    // A private pool is on the client's machine, and uses its files in place.
    std::string pool;
    // How long running jobs may go on once the worker is stopped.
    absl::Duration drain_timeout;
    // For each executor, in bytes. Zero: none.
    int64_t memory_limit = 0;
    // Told the status of every call to the coordinator, from any slot's thread.
    std::function<void(const absl::Status&)> observer = [](const absl::Status&) {};
  };

  // Returns once the first executor has said which devices there are. After `stop` it starts no
  // job.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(const Connection& connection,
                                                       const Options& options,
                                                       const std::stop_token& stop);
  // Drains it.
  ~Worker();

  const v1::Worker& description() const { return description_; }

  // How long no slot has held a job.
  absl::Duration IdleTime() const;

 private:
  Worker(const Connection& connection, const Options& options, const std::stop_token& stop);

  void Attend(const std::stop_token& stop) const;

  const absl::Duration drain_timeout_;
  Slot::Crew crew_;
  std::stop_callback<std::function<void()>> forward_stop_;
  v1::Worker description_;
  // It outlasts the slots, or the coordinator would take them for dead.
  std::jthread attendance_;
  std::vector<std::future<void>> slots_;
};

}  // namespace gradgate
