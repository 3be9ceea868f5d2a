// `gradgate slurm`: workers as a Slurm job array.
#pragma once

#include "absl/status/statusor.h"
#include "client/arguments.h"

namespace gradgate {

// Returns the exit status.
absl::StatusOr<int> RunSlurm(const Arguments& arguments);

}  // namespace gradgate
