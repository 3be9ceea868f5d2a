#pragma once

#include "absl/status/status.h"
#include "server/database.h"

namespace gradgate {

// Brings the tables up to this release's version. Refuses a store from a newer release, untouched.
absl::Status Migrate(Database& database);

}  // namespace gradgate
