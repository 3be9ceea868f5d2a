// The commands of those who keep a fleet: `certs`, `token` and `store`.
#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "client/arguments.h"

namespace gradgate {

bool IsKeeping(const Arguments& arguments);

// Returns the exit status.
absl::StatusOr<int> RunKeeping(const Arguments& arguments, const std::stop_token& interrupt);

}  // namespace gradgate
