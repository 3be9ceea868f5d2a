// A store in one SQLite file. Thread-safe, as database.h describes.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace gradgate {

// Opens or creates the file, readable by its owner only. `:memory:` makes a private database.
absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const std::string& path);

}  // namespace gradgate
