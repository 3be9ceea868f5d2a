// Finds the local modules that Python files import, without running them. Thread-safe.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gradgate {

// The absolute paths of `files` and of all that they may import, as found by the package's
// _imports.py on FindPython(python). That needs no PyTorch. The status is FailedPrecondition if the
// interpreter cannot run it.
absl::StatusOr<std::set<std::filesystem::path>> LocalImports(
    const std::vector<std::filesystem::path>& files, const std::filesystem::path& working_folder,
    const std::string& python);

}  // namespace gradgate
