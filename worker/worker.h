// A worker: slots that pull jobs from the coordinator, each on its own thread, until destroyed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/connection.h"
#include "worker/installation.h"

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
    // Told the status of every call to the coordinator, from any slot's thread.
    std::function<void(const absl::Status&)> observer = [](const absl::Status&) {};
  };

  // Returns once the first executor has said which devices there are. `stop` ends the worker early.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(const Connection& connection,
                                                       const Options& options,
                                                       const std::stop_token& stop);
  ~Worker() { stop_.request_stop(); }

  const v1::Worker& description() const { return description_; }

 private:
  explicit Worker(const std::stop_token& stop);

  std::stop_source stop_;
  std::stop_callback<std::function<void()>> forward_stop_;
  v1::Worker description_;
  std::vector<std::jthread> threads_;
};

}  // namespace gradgate
