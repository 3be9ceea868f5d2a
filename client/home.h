// Where the store and the access token are: in GRADGATE_HOME, unless a variable says otherwise.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "common/connection.h"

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

// Uses Token(), and trusts the certificates in GRADGATE_CA.
absl::StatusOr<Connection> ConnectTo(const std::string& addresses);

}  // namespace gradgate
