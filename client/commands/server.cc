#include <sys/resource.h>

#include <csignal>
#include <iostream>

#include "client/bundle/git.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/interrupt.h"
#include "client/shared_options.h"
#include "common/status_macros.h"
#include "server/api/coordinator.h"

namespace gradgate {
namespace {

// A hundred years.
constexpr int kMaxDaysKept = 36'500;

// Each worker takes a descriptor, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

class ServerCommand : public Command {
 public:
  ServerCommand()
      : Command("server", "Run the coordinator", "server --listen 0.0.0.0:7430 --tls certs") {
    Add({.names = "--listen",
         .target = &options_.listen,
         .help = "For gRPC",
         .value_name = "HOST:PORT",
         .show_default = true});
    Add({.names = "--http",
         .target = &options_.http,
         .help = "For the pages and /metrics",
         .value_name = "HOST:PORT",
         .show_default = true});
    AddStoreOption(*this, options_.store);
    Add({"--tls", &options_.tls, "Holds server.pem and server.key; needed off loopback", "DIR"});
    Add({.names = "--keep-days",
         .target = &options_.days_kept,
         .help = "How long the store keeps runs from now on (at first: 90)",
         .range = {{1, kMaxDaysKept}}});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(options_.store, FleetStore(options_.store));
    ASSIGN_OR_RETURN(options_.token, Token());
    RaiseOpenFileLimit();
    // OpenSSL writes to sockets whose peer may have gone.
    std::signal(SIGPIPE, SIG_IGN);
    ASSIGN_OR_RETURN(const auto coordinator, Coordinator::Start(options_));
    coordinator->FireSchedules("", CheckOut);
    std::cout << "Listening on " << coordinator->address() << ", with pages and /metrics at "
              << (options_.tls.empty() ? "http://" : "https://") << coordinator->http_address()
              << "\n"
              << std::flush;
    WaitFor(context.stop.get_token());
    return kExitOk;
  }

 private:
  Coordinator::Options options_{.listen = "127.0.0.1:7430", .http = "127.0.0.1:7431"};
};

}  // namespace

std::unique_ptr<Command> MakeServerCommand() { return std::make_unique<ServerCommand>(); }

}  // namespace gradgate
