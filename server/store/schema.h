// The store's tables. A version is the number of migrations that have been applied.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace gradgate {

// Brings the tables up to this release's version. Refuses a store from a newer release, untouched.
absl::Status Migrate(Database& database);

// Both refuse a newer release's. The second also takes an empty database, as version 0.
absl::StatusOr<int> VersionOf(Transaction& store);
absl::StatusOr<int> PrepareVersions(Transaction& store);

void Upgrade(Transaction& store, int from, int to);

// All but the one that holds the version.
std::vector<std::string> TablesOf(int version);

}  // namespace gradgate
