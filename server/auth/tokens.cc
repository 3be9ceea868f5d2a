#include "server/auth/tokens.h"

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/names.h"
#include "common/secrets.h"
#include "server/store/timestamp.h"
#include "server/queue/plan.h"

namespace gradgate {
namespace {

v1::Tokens List(Transaction& store) {
  v1::Tokens listed;
  for (const Row& row : store.Run(
           "SELECT name, role, created FROM tokens WHERE name IS NOT NULL ORDER BY name", {})) {
    v1::Token& token = *listed.add_tokens();
    token.set_name(row[0].Text());
    token.set_role(static_cast<v1::Role>(row[1].Int()));
    *token.mutable_created() = TimestampOf(absl::FromUnixMicros(row[2].Int()));
  }
  return listed;
}

absl::StatusOr<v1::Token> Create(Transaction& store, v1::Token token, absl::Time now) {
  RETURN_IF_ERROR(ValidateName("a token", token.name()));
  if (Name(token.role()).empty()) return absl::InvalidArgumentError("a token needs a role");
  if (store.First("SELECT 1 FROM tokens WHERE name = $1", {token.name()})) {
    return absl::InvalidArgumentError(absl::StrCat("there is a token '", token.name(),
                                                   "' already; revoke it, or take another name"));
  }
  // The prefix lets a scanner for secrets recognise it.
  token.set_secret("gradgate_" + RandomId());
  *token.mutable_created() = TimestampOf(now);
  store.Run("INSERT INTO tokens VALUES ($1, $2, $3, $4)",
            {Digest(token.secret()), token.name(), token.role(), absl::ToUnixMicros(now)});
  return token;
}

absl::StatusOr<v1::Token> Revoke(Transaction& store, const std::string& name) {
  const v1::Tokens all = List(store);
  for (const v1::Token& token : all.tokens()) {
    if (token.name() != name) continue;
    store.Run("UPDATE tokens SET name = NULL WHERE name = $1", {name});
    return token;
  }
  // What was typed may be the token itself, and is not repeated.
  return absl::NotFoundError("no token has that name; `gradgate token list` lists them");
}

}  // namespace

absl::Status Authorize(Transaction& store, const std::string& digest, const std::string& owner,
                       v1::Role needed) {
  const auto row = store.First("SELECT name, role FROM tokens WHERE digest = $1", {digest});
  RETURN_IF_ERROR(store.status());
  if (!row) {
    if (digest == owner) return absl::OkStatus();
    return absl::UnauthenticatedError(
        "the server refused the token; use its GRADGATE_HOME, or set GRADGATE_TOKEN to one from "
        "`gradgate token create`");
  }
  const std::string& name = (*row)[0].Text();
  if (name.empty())
    return absl::UnauthenticatedError("the server refused the token: it is revoked");
  const auto role = static_cast<v1::Role>((*row)[1].Int());
  if (role == needed || role == v1::ROLE_ADMIN ||
      (role == v1::ROLE_SUBMIT && needed == v1::ROLE_READ)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat("the token '", name, "' has the role ",
                                                  Name(role), ", and this needs ", Name(needed)));
}

absl::StatusOr<v1::Tokens> EditTokens(Transaction& store, const v1::TokenRequest& request,
                                      absl::Time now) {
  if (request.kind_case() == v1::TokenRequest::KIND_NOT_SET) return List(store);
  v1::Tokens changed;
  ASSIGN_OR_RETURN(*changed.add_tokens(), request.has_create()
                                              ? Create(store, request.create(), now)
                                              : Revoke(store, request.revoke()));
  return changed;
}

}  // namespace gradgate
