// The table `tokens`. It has each access token's digest, and never the token itself. Every function
// works within the caller's transaction.
#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

void InsertToken(Transaction& store, const std::string& digest, const std::string& name,
                 v1::Role role, absl::Time now);

// Keeps the digest, so that the token can be refused as revoked, and frees the name.
void RevokeToken(Transaction& store, const std::string& name);

bool TokenNameExists(Transaction& store, const std::string& name);

// Those that are not revoked, in the order of their names.
v1::Tokens ListTokens(Transaction& store);

struct TokenRow {
  bool revoked() const { return name.empty(); }

  std::string name;
  v1::Role role = v1::ROLE_UNSPECIFIED;
};
std::optional<TokenRow> FindToken(Transaction& store, const std::string& digest);

}  // namespace gradgate::db
