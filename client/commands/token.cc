#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/commands/commands.h"
#include "client/home.h"
#include "common/names.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "report/text_table.h"

namespace gradgate {
namespace {

constexpr const char* kExample = "token create ci --role submit";

// Uses --store if it is given, else the server, else GRADGATE_STORE, else the local store.
absl::StatusOr<Client> OpenTokens(Context context, const std::string& store_flag) {
  if (store_flag.empty() && !context.server.empty()) return Client::Open(context);
  context.server.clear();
  ASSIGN_OR_RETURN(const std::string store, FleetStore(store_flag));
  return Client::Open(context, Printer::Content::kOther, {.store = store});
}

std::string TokensText(const v1::Tokens& tokens) {
  Table table = {{"TOKEN", "ROLE", "CREATED"}};
  for (const v1::Token& token : tokens.tokens()) {
    table.push_back({token.name(), Name(token.role()), TimeText(token.created())});
  }
  return TableText(table);
}

class CreateToken : public Command {
 public:
  CreateToken() : Command("create", "Print a new token, once", kExample) {
    Add({.names = "NAME", .target = &name_, .help = "The token's", .required = true});
    Add({.names = "--role",
         .target = &role_,
         .help = "read, submit, worker or admin",
         .value_name = "ROLE",
         .required = true});
    AddStoreOption(*this, store_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    v1::TokenRequest request;
    request.mutable_create()->set_name(Tail(name_));
    ASSIGN_OR_RETURN(const v1::Role role, Parse<v1::Role>(role_));
    request.mutable_create()->set_role(role);
    ASSIGN_OR_RETURN(Client client, OpenTokens(context, store_));
    ASSIGN_OR_RETURN(const auto created,
                     client.connection().EditTokens(request, context.stop.get_token()));
    return client.Print(created, created.tokens(0).secret() + "\n");
  }

 private:
  std::string name_, role_, store_;
};

class ListTokens : public Command {
 public:
  ListTokens() : Command("list", "List tokens", "token list") { AddStoreOption(*this, store_); }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, OpenTokens(context, store_));
    ASSIGN_OR_RETURN(const auto tokens,
                     client.connection().EditTokens({}, context.stop.get_token()));
    return client.Print(tokens, TokensText(tokens));
  }

 private:
  std::string store_;
};

class RevokeToken : public Command {
 public:
  RevokeToken() : Command("revoke", "Refuse a token from now on", "token revoke ci") {
    Add({.names = "NAME", .target = &name_, .help = "The token's", .required = true});
    AddStoreOption(*this, store_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    v1::TokenRequest request;
    request.set_revoke(Tail(name_));
    ASSIGN_OR_RETURN(Client client, OpenTokens(context, store_));
    ASSIGN_OR_RETURN(const auto revoked,
                     client.connection().EditTokens(request, context.stop.get_token()));
    return client.Print(revoked, absl::StrCat("Revoked ", request.revoke(), "\n"));
  }

 private:
  std::string name_, store_;
};

class TokenCommand : public Command {
 public:
  TokenCommand() : Command("token", "Manage access tokens", kExample) {
    AddSubcommand(std::make_unique<CreateToken>());
    AddSubcommand(std::make_unique<ListTokens>());
    AddSubcommand(std::make_unique<RevokeToken>());
  }
};

}  // namespace

std::unique_ptr<Command> MakeTokenCommand() { return std::make_unique<TokenCommand>(); }

}  // namespace gradgate
