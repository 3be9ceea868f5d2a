#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "client/arguments.h"

namespace gradgate {

// Tries what the other commands would use, and says what to mend. Returns the exit status.
absl::StatusOr<int> RunDoctor(const Arguments& arguments, const std::stop_token& interrupt);

}  // namespace gradgate
