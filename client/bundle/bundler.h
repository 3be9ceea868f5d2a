// Gathers the files that a run needs and uploads them. Thread-safe.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/connection.h"

namespace gradgate {

struct FileSources {
  // Files, or folders with their contents.
  std::vector<std::string> includes;
  // The folder to run in, which paths are relative to. Empty: the current one.
  std::filesystem::path folder;
  // If set, no file may lie outside it.
  std::filesystem::path within;
  // The value of --python, for LocalImports.
  std::string python;
};

// Uploads the case files and libraries that `spec` names, the local modules that those files
// import, and the includes.
absl::StatusOr<v1::Bundle> UploadFiles(const v1::RunSpec& spec, const FileSources& sources,
                                       const Connection& connection);

}  // namespace gradgate
