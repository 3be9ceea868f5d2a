// Opening, backing up and moving a store, whichever its engine. Thread-safe.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace gradgate {

// `url` is a path, sqlite://PATH or postgresql://.... Leaves the tables as they are.
absl::StatusOr<std::unique_ptr<Database>> OpenDatabase(const std::string& url);

// Copies a snapshot of `from`, which may be in use, to `to`, which must have none of gradgate's
// tables. Copies nothing if it fails. Returns the number of runs.
absl::StatusOr<int64_t> CopyStore(const std::string& from, const std::string& to);

}  // namespace gradgate
