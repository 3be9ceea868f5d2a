// GRADGATE_HOME: the store and the access token.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace gradgate {

// Creates the folder if need be.
absl::StatusOr<std::filesystem::path> Home();

absl::StatusOr<std::string> DefaultStore();

// GRADGATE_TOKEN, else the file `token` in the home, which the first caller generates.
absl::StatusOr<std::string> Token();

// 128 random bits, in hexadecimal.
std::string RandomId();

}  // namespace gradgate
