// From the command line to what the API takes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/arguments.h"
#include "proto/run.pb.h"

namespace gradgate {

// All but the bundle and the pool.
absl::StatusOr<v1::RunSpec> SpecFrom(const Arguments& arguments, v1::Action action);

// The request that repeats just `result` of a run that had `original`.
v1::RunSpec ReplayOf(v1::RunSpec original, const v1::Result& result);

// Splits each KEY=VALUE given to `flag`.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(const std::vector<std::string>& pairs,
                                                              const std::string& flag);

}  // namespace gradgate
