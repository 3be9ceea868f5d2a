// The store that the tests run on: SQLite or, with GRADGATE_TEST_STORE=postgres, a PostgreSQL
// server that the test program starts.
#pragma once

#include <string>

namespace gradgate {

bool OnPostgres();

// The URL of an empty store, which several connections may share.
std::string NewStore();

// A file that is not there yet.
std::string NewFile();

}  // namespace gradgate
