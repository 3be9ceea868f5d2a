// From a request to its jobs. Pure functions: the coordinator itself knows no subjects.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/job.pb.h"

namespace gradgate {

// Accepts a name that needs no quoting in a label or a command. `what` is, say, "a schedule".
absl::Status ValidateName(std::string_view what, const std::string& name);

// Refuses a request that no worker could make sense of.
absl::Status Validate(const v1::RunSpec& spec);
// The parts of Validate that need no files: for one step, and for the values of its options.
absl::Status ValidateStep(const v1::RunSpec& step);
absl::Status ValidateOptions(const v1::Options& options);

// For one step of `run`: one job for each subject, dtype, device and variant, split further where
// cases are many. `offered` are the devices to use if the request names none. Fails if that
// makes more than `room` jobs, which is what the run's other steps have left of its limit.
absl::StatusOr<std::vector<v1::Job>> FanOut(const v1::RunSpec& run, int step,
                                            const v1::JobOutcome& discovery,
                                            const std::set<std::string>& offered, int64_t room);

}  // namespace gradgate
