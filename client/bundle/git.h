// A run's git labels, and the files of a schedule that has a repository. Runs git with an argument
// vector and no shell. Thread-safe.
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

// Refuses a repository, ref or suite path that git or the checkout could mistake for an option or a
// path outside the checkout.
absl::Status ValidateSource(const v1::Schedule& schedule);

// Fetches the schedule's ref into a temporary folder, reads its suite there, and uploads the files.
absl::StatusOr<v1::RunSpec> CheckOut(const v1::Schedule& schedule, const Connection& connection,
                                     const std::stop_token& stop);

}  // namespace gradgate
