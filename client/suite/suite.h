// Reads a suite file, whose keys docs/benchmarks.md lists. Thread-safe.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/run.pb.h"

namespace gradgate {

struct Suite {
  // Has no bundle yet.
  v1::RunSpec spec;
  // These paths and the subjects' are relative to `folder`.
  std::vector<std::string> includes;
  std::filesystem::path folder;
};

// An error starts with `name` and the line.
absl::StatusOr<Suite> ReadSuite(const std::filesystem::path& file, const std::string& name);

}  // namespace gradgate
