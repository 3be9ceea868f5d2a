#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/interrupt.h"
#include "common/bundle.h"
#include "common/secrets.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "server/store/schema.h"
#include "server/store/store.h"
#include "server/web/http_server.h"

namespace gradgate {
namespace {

class BrowseCommand : public Command {
 public:
  BrowseCommand() : Command("browse", "Show the local runs and timings in a browser", "browse") {
    Add({.names = "--port",
         .target = &port_,
         .help = "On loopback (default: a free one)",
         .range = {{1, UINT16_MAX}},
         .hide_range = true});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(const std::string store, DefaultStore());
    ASSIGN_OR_RETURN(const auto database, OpenDatabase(store));
    RETURN_IF_ERROR(Migrate(*database));
    // Every user of the machine can reach loopback, but only the store's owner may read it.
    const std::string password = RandomId();
    const auto authorize = [digest = Digest(password)](std::string_view given) {
      return Digest(given) == digest;
    };
    ASSIGN_OR_RETURN(
        const auto server,
        HttpServer::Start(*database, {.host = "127.0.0.1", .port = port_, .authorize = authorize}));
    if (!context.server.empty()) {
      std::cerr << "gradgate: these are the local runs; the server at " << Printable(context.server)
                << " has pages of its own, on its HTTP port\n";
    }
    std::cout << absl::StrCat("Open http://gradgate:", password, "@127.0.0.1:", server->port(),
                              "/ in a browser. Ctrl-C stops it.\n")
              << std::flush;
    WaitFor(context.stop.get_token());
    return kExitOk;
  }

 private:
  int port_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeBrowseCommand() { return std::make_unique<BrowseCommand>(); }

}  // namespace gradgate
