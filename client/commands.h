// The commands that are clients of the coordinator.
#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "client/arguments.h"

namespace gradgate {

// Returns the exit status.
absl::StatusOr<int> RunClientCommand(const Arguments& arguments, const std::stop_token& interrupt);

}  // namespace gradgate
