#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "server/auth/tls.h"

namespace gradgate {
namespace {

class CertsCommand : public Command {
 public:
  CertsCommand()
      : Command("certs", "Make a private CA and a certificate for servers",
                "certs certs --host gate.example.org --host 10.0.0.5") {
    Add({.names = "DIR",
         .target = &folder_,
         .help = "A CA that it holds already is kept",
         .required = true});
    Add({"--host", &hosts_, "Names and addresses by which servers are reached", "NAME",
         Option::Values::kCommaWords});
  }

  absl::StatusOr<int> Run(const Context& /*context*/) override {
    ASSIGN_OR_RETURN(const absl::Time expiry, MakeCertificates(folder_, hosts_));
    const std::filesystem::path folder = folder_;
    std::cout << Printable(absl::StrCat(
        "Wrote a certificate that lasts until ",
        absl::FormatTime("%F", expiry, absl::UTCTimeZone()),
        hosts_.empty() ? ", for loopback only; --host adds names" : "",
        "\n  for servers: gradgate server --tls ", folder_,
        "\n  for clients and workers: GRADGATE_CA=", (folder / "ca.pem").string(), "\n  ",
        (folder / "ca.key").string(), " is needed only to renew it; keep it private\n"));
    return kExitOk;
  }

 private:
  std::string folder_;
  std::vector<std::string> hosts_;
};

}  // namespace

std::unique_ptr<Command> MakeCertsCommand() { return std::make_unique<CertsCommand>(); }

}  // namespace gradgate
