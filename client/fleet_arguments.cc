#include "client/fleet_arguments.h"

#include <CLI/CLI.hpp>

#include "client/options.h"

namespace gradgate {

constexpr int kMaxDaysKept = 36'500;

void AddFleetCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& server =
      AddCommand(app, "server", "Run the coordinator", "server --listen localhost:7430");
  server.add_option("--listen", arguments.fleet.listen, "For gRPC")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  server.add_option("--http", arguments.fleet.http, "For /metrics")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  server.add_option("--store", arguments.fleet.store, "sqlite://PATH (default: in GRADGATE_HOME)")
      ->type_name("URL");
  server
      .add_option("--keep-days", arguments.fleet.keep_days,
                  "How long the store keeps runs from now on (at first: 90)")
      ->check(CLI::Range(1, kMaxDaysKept));

  CLI::App& worker = AddCommand(app, "worker", "Run jobs for a coordinator",
                                "worker --server localhost:7430 --slots 4");
  AddExecutorOptions(worker, arguments);
  AddLabelOption(worker, arguments, "For a suite's `workers` to choose by");
}

}  // namespace gradgate
