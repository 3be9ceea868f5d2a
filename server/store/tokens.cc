#include "server/store/tokens.h"

#include "server/store/timestamp.h"

namespace gradgate::db {

void InsertToken(Transaction& store, const std::string& digest, const std::string& name,
                 v1::Role role, absl::Time now) {
  store.Run("INSERT INTO tokens VALUES ($1, $2, $3, $4)", {digest, name, role, now});
}

void RevokeToken(Transaction& store, const std::string& name) {
  store.Run("UPDATE tokens SET name = NULL WHERE name = $1", {name});
}

bool TokenNameExists(Transaction& store, const std::string& name) {
  return store.First("SELECT 1 FROM tokens WHERE name = $1", {name}).has_value();
}

v1::Tokens ListTokens(Transaction& store) {
  v1::Tokens listed;
  for (const Row& row : store.Run(
           "SELECT name, role, created FROM tokens WHERE name IS NOT NULL ORDER BY name", {})) {
    v1::Token& token = *listed.add_tokens();
    token.set_name(row[0].Text());
    token.set_role(row[1].As<v1::Role>());
    *token.mutable_created() = TimestampOf(row[2].Time());
  }
  return listed;
}

std::optional<TokenRow> FindToken(Transaction& store, const std::string& digest) {
  const auto row = store.First("SELECT name, role FROM tokens WHERE digest = $1", {digest});
  if (!row) return std::nullopt;
  return TokenRow{(*row)[0].Text(), (*row)[1].As<v1::Role>()};
}

}  // namespace gradgate::db
