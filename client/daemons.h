// The commands that serve until they are stopped. Each returns its exit status.
#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "client/arguments.h"

namespace gradgate {

absl::StatusOr<int> RunServer(const Arguments& arguments, const std::stop_token& stop);
absl::StatusOr<int> RunWorker(const Arguments& arguments, std::stop_source stop);

}  // namespace gradgate
