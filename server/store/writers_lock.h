#pragma once

#include <string_view>

namespace gradgate {

// The statement that makes writers take turns. A transaction of the kind kLease that starts with it
// may write anything, and is still not flushed. SQLite, which has one writer anyway, ignores it.
inline constexpr std::string_view kLockOutWriters =
    "SELECT 1 FROM pg_advisory_xact_lock(hashtext('gradgate'), "
    "hashtext(coalesce(current_schema(), '')))";

}  // namespace gradgate
