#include "client/keeping.h"

#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/printer.h"
#include "client/session.h"
#include "common/names.h"
#include "common/text.h"
#include "report/text_table.h"
#include "server/auth/tls.h"
#include "server/store/store.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

absl::Status Certify(const FleetArguments& fleet) {
  ASSIGN_OR_RETURN(const absl::Time expiry, MakeCertificates(fleet.tls, fleet.hosts));
  const fs::path folder = fleet.tls;
  std::cout << Printable(absl::StrCat(
      "Wrote a certificate that lasts until ", absl::FormatTime("%F", expiry, absl::UTCTimeZone()),
      fleet.hosts.empty() ? ", for loopback only; --host adds names" : "",
      "\n  for servers: gradgate server --tls ", fleet.tls,
      "\n  for clients and workers: GRADGATE_CA=", (folder / "ca.pem").string(), "\n  ",
      (folder / "ca.key").string(), " is needed only to renew it; keep it private\n"));
  return absl::OkStatus();
}

std::string TokensText(const v1::Tokens& tokens) {
  Table table = {{"TOKEN", "ROLE", "CREATED"}};
  for (const v1::Token& token : tokens.tokens()) {
    table.push_back({token.name(), Name(token.role()), TimeText(token.created())});
  }
  return TableText(table);
}

absl::Status EditTokens(Arguments arguments, const std::stop_token& interrupt) {
  v1::TokenRequest request;
  if (arguments.command == "token revoke") request.set_revoke(Tail(arguments.fleet.token_name));
  if (arguments.command == "token create") {
    request.mutable_create()->set_name(Tail(arguments.fleet.token_name));
    ASSIGN_OR_RETURN(const v1::Role role, Parse<v1::Role>(arguments.fleet.role));
    request.mutable_create()->set_role(role);
  }
  // --store outranks a server, which outranks GRADGATE_STORE.
  if (!arguments.fleet.store.empty() || arguments.server.empty()) {
    arguments.server.clear();
    ASSIGN_OR_RETURN(arguments.fleet.store, FleetStore(arguments.fleet.store));
  }
  ASSIGN_OR_RETURN(Printer printer, Printer::For(arguments, false));
  ASSIGN_OR_RETURN(const Session session, Session::Open(arguments, interrupt));
  ASSIGN_OR_RETURN(const v1::Tokens tokens, session.connection().EditTokens(request, interrupt));
  printer.Print(tokens, request.has_create()   ? tokens.tokens(0).secret() + "\n"
                        : request.has_revoke() ? absl::StrCat("Revoked ", request.revoke(), "\n")
                                               : TokensText(tokens));
  return absl::OkStatus();
}

// The file appears only once it is whole.
absl::StatusOr<int64_t> BackUp(const std::string& store, const std::string& file) {
  std::error_code error;
  if (absl::StrContains(file, "://")) {
    return absl::InvalidArgumentError(
        "a backup is a file; `gradgate store restore FILE --store URL` fills another store");
  }
  if (fs::exists(file, error)) {
    return absl::InvalidArgumentError(absl::StrCat(file, " exists already; name a new file"));
  }
  const std::string draft = absl::StrCat(file, ".", getpid(), ".partial");
  const absl::Cleanup remove = [&] { fs::remove(draft, error); };
  ASSIGN_OR_RETURN(const int64_t runs, CopyStore(store, draft));
  // Closing moves the log into the file, unless the disk is full.
  if (fs::remove(draft + "-wal", error)) {
    fs::remove(draft + "-shm", error);
    return absl::UnavailableError(absl::StrCat("cannot finish ", file, "; is the disk full?"));
  }
  fs::rename(draft, file, error);
  if (error) return absl::InvalidArgumentError(absl::StrCat(file, ": ", error.message()));
  return runs;
}

absl::Status Copy(const Arguments& arguments, const std::stop_token& interrupt) {
  // The copy is one transaction, and so can be dropped at any moment.
  const std::stop_callback leave(interrupt, [] { std::_Exit(kExitNoAnswer); });
  ASSIGN_OR_RETURN(const std::string store, FleetStore(arguments.fleet.store));
  const std::string& file = arguments.fleet.backup;
  ASSIGN_OR_RETURN(const int64_t runs, arguments.command == "store backup"
                                           ? BackUp(store, file)
                                           : CopyStore(file, store));
  std::cout << "Copied " << runs << (runs == 1 ? " run" : " runs")
            << ", with the history, schedules and tokens\n";
  return absl::OkStatus();
}

}  // namespace

bool IsKeeping(const Arguments& arguments) {
  const std::string& command = arguments.command;
  return command == "certs" || command.starts_with("token ") || command.starts_with("store ");
}

absl::StatusOr<int> RunKeeping(const Arguments& arguments, const std::stop_token& interrupt) {
  RETURN_IF_ERROR(arguments.command == "certs"             ? Certify(arguments.fleet)
                  : arguments.command.starts_with("token") ? EditTokens(arguments, interrupt)
                                                           : Copy(arguments, interrupt));
  return kExitOk;
}

}  // namespace gradgate
