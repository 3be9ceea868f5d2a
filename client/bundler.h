// Gathers the files that a run needs and uploads them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/connection.h"

namespace gradgate {

// The case files and libraries that `spec` names, the local modules that those files import, and
// `includes`: files, or folders with all in them.
absl::StatusOr<v1::Bundle> UploadFiles(const v1::RunSpec& spec,
                                       const std::vector<std::string>& includes,
                                       const Connection& connection);

}  // namespace gradgate
