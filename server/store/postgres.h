// A store in PostgreSQL. Thread-safe, as database.h describes.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace gradgate {

// Takes libpq's URLs and PG* variables, and uses the first schema on the search path. Connects
// again whenever a connection is lost. No error repeats the URL, which may hold a password.
absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url);

// Whether `url` is one of libpq's and has a password in it.
bool HoldsPassword(const std::string& url);

}  // namespace gradgate
