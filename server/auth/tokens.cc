#include "server/auth/tokens.h"

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/names.h"
#include "common/secrets.h"
#include "server/queue/plan.h"
#include "server/store/timestamp.h"
#include "server/store/tokens.h"

namespace gradgate {
namespace {

absl::StatusOr<v1::Token> Create(Transaction& store, v1::Token token, absl::Time now) {
  RETURN_IF_ERROR(ValidateName("a token", token.name()));
  if (Name(token.role()).empty()) return absl::InvalidArgumentError("a token needs a role");
  if (db::TokenNameExists(store, token.name())) {
    return absl::InvalidArgumentError(absl::StrCat("there is a token '", token.name(),
                                                   "' already; revoke it, or take another name"));
  }
  // The prefix lets a scanner for secrets recognise it.
  token.set_secret("gradgate_" + RandomId());
  *token.mutable_created() = TimestampOf(now);
  db::InsertToken(store, Digest(token.secret()), token.name(), token.role(), now);
  return token;
}

absl::StatusOr<v1::Token> Revoke(Transaction& store, const std::string& name) {
  const v1::Tokens all = db::ListTokens(store);
  for (const v1::Token& token : all.tokens()) {
    if (token.name() != name) continue;
    db::RevokeToken(store, name);
    return token;
  }
  // The user may have typed the secret instead of the name, so the error does not repeat it.
  return absl::NotFoundError("no token has that name; `gradgate token list` lists them");
}

}  // namespace

absl::Status Authorize(Transaction& store, const std::string& digest, const std::string& owner,
                       v1::Role needed) {
  const std::optional<db::TokenRow> token = db::FindToken(store, digest);
  RETURN_IF_ERROR(store.status());
  if (!token) {
    if (digest == owner) return absl::OkStatus();
    return absl::UnauthenticatedError(
        "the server refused the token; use its GRADGATE_HOME, or set GRADGATE_TOKEN to one from "
        "`gradgate token create`");
  }
  if (token->revoked()) {
    return absl::UnauthenticatedError("the server refused the token: it is revoked");
  }
  const v1::Role role = token->role;
  if (role == needed || role == v1::ROLE_ADMIN ||
      (role == v1::ROLE_SUBMIT && needed == v1::ROLE_READ)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat("the token '", token->name, "' has the role ",
                                                  Name(role), ", and this needs ", Name(needed)));
}

absl::StatusOr<v1::Tokens> EditTokens(Transaction& store, const v1::TokenRequest& request,
                                      absl::Time now) {
  if (request.kind_case() == v1::TokenRequest::KIND_NOT_SET) return db::ListTokens(store);
  v1::Tokens changed;
  ASSIGN_OR_RETURN(*changed.add_tokens(), request.has_create()
                                              ? Create(store, request.create(), now)
                                              : Revoke(store, request.revoke()));
  return changed;
}

}  // namespace gradgate
