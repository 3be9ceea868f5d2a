// From the command line to what the API takes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/arguments.h"
#include "common/steps.h"

namespace gradgate {

// All but the bundle, the pool, the labels and the baseline run.
absl::StatusOr<v1::RunSpec> SpecFrom(const Arguments& arguments, v1::Action action);

// The request that repeats just `result` of a run that had `original`.
v1::RunSpec ReplayOf(const v1::RunSpec& original, const v1::Result& result);

// Makes `path` absolute if it names something here, since it will be read from another folder.
std::string PathForLater(const std::string& path, bool on_this_machine);

// Sets each KEY=VALUE of --label.
absl::Status AddLabels(const std::vector<std::string>& pairs, LabelMap& labels);

// Splits each KEY=VALUE given to `flag`.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(const std::vector<std::string>& pairs,
                                                              const std::string& flag);

}  // namespace gradgate
