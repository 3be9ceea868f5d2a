// What gradgate asks of git, which it runs with an argument vector and no shell.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "common/connection.h"
#include "common/steps.h"

namespace gradgate {

// Adds `commit` and `branch`, unless they are there already or `folder` is in no repository.
void AddGitLabels(const std::filesystem::path& folder, LabelMap& labels);

// Refuses a repository, ref or suite path that git or the checkout could take for something else.
absl::Status ValidateSource(const v1::Schedule& schedule);

// Fetches the schedule's ref into a temporary folder, reads its suite there, and uploads the files.
absl::StatusOr<v1::RunSpec> CheckOut(const v1::Schedule& schedule, const Connection& connection,
                                     const std::stop_token& stop);

}  // namespace gradgate
