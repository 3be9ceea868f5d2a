// The lock that lets only one transaction at a time write to a store.
#pragma once

#include <string_view>

#include "server/store/database.h"

namespace gradgate::db {

// PostgreSQL starts each kWrite transaction with this. SQLite has only one writer, and ignores it.
inline constexpr std::string_view kLockOutWriters =
    "SELECT 1 FROM pg_advisory_xact_lock(hashtext('gradgate'), "
    "hashtext(coalesce(current_schema(), '')))";

// A kLease transaction that starts with this may write anything. It is still not flushed.
inline void LockOutWriters(Transaction& store) { store.Run(kLockOutWriters, {}); }

}  // namespace gradgate::db
