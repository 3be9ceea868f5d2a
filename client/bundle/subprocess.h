// Runs a program to its end, with no shell. Thread-safe.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gradgate {

struct ProgramResult {
  bool succeeded = false;
  // The end of its stdout and stderr, without the white space around it.
  std::string output;
  // All that it wrote to the file descriptor kExecutorSocket.
  std::string data;
};

// `environment` holds NAME=VALUE entries. `name` is for the error if it takes over `timeout`.
absl::StatusOr<ProgramResult> RunProgram(const std::string& name, std::vector<std::string> command,
                                         std::vector<std::string> environment,
                                         absl::Duration timeout, const std::stop_token& stop = {});

// EnvironmentWithoutSecrets, and without the variables in `names`.
std::vector<std::string> EnvironmentWithout(const std::vector<std::string>& names);

}  // namespace gradgate
