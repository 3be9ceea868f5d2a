// Reads a suite file, whose keys docs/benchmarks.md lists.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/run.pb.h"

namespace gradgate {

struct Suite {
  // All but the bundle.
  v1::RunSpec spec;
  // Its paths, these and the subjects', are relative to `folder`.
  std::vector<std::string> includes;
  std::filesystem::path folder;
};

// An error starts with `name` and the line.
absl::StatusOr<Suite> ReadSuite(const std::filesystem::path& file, const std::string& name);

}  // namespace gradgate
