// Access tokens. The store has only their SHA-256, which is enough for 128 random bits.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate {

// Unauthenticated for a token that is unknown or revoked, and PermissionDenied for one whose role
// does not cover `needed`. The owner's token, unless the store knows it, is an admin's. Both are
// given as digests, whose comparison leaks nothing through timing.
absl::Status Authorize(Transaction& store, const std::string& digest, const std::string& owner,
                       v1::Role needed);

absl::StatusOr<v1::Tokens> EditTokens(Transaction& store, const v1::TokenRequest& request,
                                      absl::Time now);

}  // namespace gradgate
