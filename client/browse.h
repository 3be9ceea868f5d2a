// The commands that show pages with no server set up. Each returns its exit status.
#pragma once

#include <stop_token>

#include "absl/status/statusor.h"
#include "client/arguments.h"

namespace gradgate {

// Writes one run's pages as one file.
absl::StatusOr<int> RunReport(const Arguments& arguments, const std::stop_token& interrupt);

// Serves the pages of the local store on loopback, until stopped.
absl::StatusOr<int> RunBrowse(const Arguments& arguments, const std::stop_token& stop);

}  // namespace gradgate
