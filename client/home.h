// GRADGATE_HOME: the store and the access token; and the variables that stand in for them.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "common/connection.h"
#include "common/secrets.h"

namespace gradgate {

// Creates the folder if need be.
absl::StatusOr<std::filesystem::path> Home();

// The store of local commands.
absl::StatusOr<std::string> DefaultStore();

// The value of --store, else GRADGATE_STORE, else the default.
absl::StatusOr<std::string> FleetStore(const std::string& flag);

// GRADGATE_TOKEN, else what GRADGATE_TOKEN_FILE holds, else the file `token` in the home, which the
// first caller generates.
absl::StatusOr<std::string> Token();

// With that token, trusting GRADGATE_CA.
absl::StatusOr<Connection> ConnectTo(const std::string& addresses);

}  // namespace gradgate
