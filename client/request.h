// The options that `check` and `bench` share, and the request that they make.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/run.pb.h"

namespace gradgate {

// Which cases to run, and how. As typed.
struct CaseOptions {
  std::vector<std::string> selectors, dtypes, devices, modes, variants, sizes, inputs;
  uint64_t seed = 0;
  std::string timeout;
};

absl::StatusOr<v1::RunSpec> SpecFrom(const CaseOptions& cases, v1::Action action);

}  // namespace gradgate
