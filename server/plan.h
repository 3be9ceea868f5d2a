// From a request to its jobs. Pure functions: the coordinator itself knows no subjects.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/job.pb.h"

namespace gradgate {

// Refuses a request that no worker could make sense of.
absl::Status Validate(const v1::RunSpec& spec);

// One job for each subject, dtype, device and variant, split further where cases are many.
// `offered` are the devices to use if the request names none.
absl::StatusOr<std::vector<v1::Job>> FanOut(const v1::RunSpec& spec,
                                            const v1::JobOutcome& discovery,
                                            const std::set<std::string>& offered);

}  // namespace gradgate
