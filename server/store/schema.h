// The store's tables. A version is the number of migrations that have been applied.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace gradgate {

// Brings the tables up to this release's version. Refuses a store from a newer release, and
// leaves it unchanged.
absl::Status Migrate(Database& database);

// Both return the store's version, and fail if it is from a newer release. The second also accepts
// an empty database, whose version is 0.
absl::StatusOr<int> VersionOf(Transaction& store);
absl::StatusOr<int> PrepareVersions(Transaction& store);

// Applies the migrations between two versions.
void Upgrade(Transaction& store, int from, int to);

// The tables' names, without `migrations`.
std::vector<std::string> TablesOf(int version);

}  // namespace gradgate
