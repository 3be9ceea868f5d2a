// Access tokens. The store has only their SHA-256. A token has 128 random bits, so it needs no salt
// and no slow hash. Every function works within the caller's transaction.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

// Unauthenticated for a token that is unknown or revoked, and PermissionDenied for one whose role
// does not cover `needed`. The server's own token, `owner`, has the role admin unless the store
// gives it another. Both tokens are given as digests, so the time that comparing them takes reveals
// nothing.
absl::Status Authorize(Transaction& store, const std::string& digest, const std::string& owner,
                       v1::Role needed);

absl::StatusOr<v1::Tokens> EditTokens(Transaction& store, const v1::TokenRequest& request,
                                      absl::Time now);

}  // namespace gradgate
