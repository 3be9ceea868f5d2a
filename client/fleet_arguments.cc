#include "client/fleet_arguments.h"

#include <CLI/CLI.hpp>

#include "client/options.h"

namespace gradgate {
namespace {

constexpr int kMaxDaysKept = 36'500;

void AddStoreOption(CLI::App& command, FleetArguments& fleet) {
  command
      .add_option("--store", fleet.store,
                  "sqlite://PATH or postgresql://... (default: GRADGATE_STORE, else in "
                  "GRADGATE_HOME)")
      ->type_name("URL");
}

void AddServer(CLI::App& app, FleetArguments& fleet) {
  CLI::App& server =
      AddCommand(app, "server", "Run the coordinator", "server --listen 0.0.0.0:7430 --tls certs");
  server.add_option("--listen", fleet.listen, "For gRPC")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  server.add_option("--http", fleet.http, "For the pages and /metrics")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  AddStoreOption(server, fleet);
  server.add_option("--tls", fleet.tls, "Holds server.pem and server.key; needed off loopback")
      ->type_name("DIR");
  server
      .add_option("--keep-days", fleet.keep_days,
                  "How long the store keeps runs from now on (at first: 90)")
      ->check(CLI::Range(1, kMaxDaysKept));
}

void AddWorkerOptions(CLI::App& worker, Arguments& arguments) {
  AddExecutorOptions(worker, arguments);
  AddLabelOption(worker, arguments, "For --worker, or a suite's `workers`, to choose by");
  worker.add_option("--idle-exit", arguments.fleet.idle_exit, "Leave after this long with no job")
      ->type_name("TIME");
  worker
      .add_option("--drain-timeout", arguments.fleet.drain_timeout,
                  "After SIGTERM, how long running jobs may take to finish")
      ->type_name("TIME")
      ->capture_default_str();
  worker
      .add_option("--memory-limit", arguments.fleet.memory_limit,
                  "For each executor, such as 8GiB (default: none)")
      ->type_name("SIZE");
}

void AddWorker(CLI::App& app, Arguments& arguments) {
  CLI::App& worker = AddCommand(app, "worker", "Run jobs for a coordinator",
                                "worker --server a:7430,b:7430 --slots 4");
  AddWorkerOptions(worker, arguments);

  CLI::App& slurm = AddCommand(app, "slurm", "Submit workers to Slurm; they leave after 10m idle",
                               "slurm 8 --server gate:7430 --gpus 1 --sbatch=--partition=gpu");
  auto& options = arguments.fleet.slurm;
  slurm.add_option("WORKERS", options.workers, "How many")
      ->required()
      ->check(CLI::Range(1, 10'000));
  slurm.add_option("--gpus", options.gpus, "For each worker")->check(CLI::Range(0, 64));
  AddRepeated(slurm, "--sbatch", options.sbatch, "OPTION", "Passed on to sbatch");
  slurm.add_flag("--print", options.print, "Print sbatch's command, and submit nothing");
  AddWorkerOptions(slurm, arguments);
}

void AddAccessCommands(CLI::App& app, FleetArguments& fleet) {
  CLI::App& certs = AddCommand(app, "certs", "Make a private CA and a certificate for servers",
                               "certs certs --host gate.example.org --host 10.0.0.5");
  certs.add_option("DIR", fleet.tls, "A CA that it holds already is kept")->required();
  certs.add_option("--host", fleet.hosts, "Names and addresses by which servers are reached")
      ->delimiter(',')
      ->type_name("NAME");

  const char* example = "token create ci --role submit";
  CLI::App& token = AddCommand(app, "token", "Manage access tokens", example);
  token.require_subcommand(1);
  CLI::App& create = AddCommand(token, "create", "Print a new token, once", example);
  CLI::App& list = AddCommand(token, "list", "List tokens", "token list");
  CLI::App& revoke = AddCommand(token, "revoke", "Refuse a token from now on", "token revoke ci");
  for (CLI::App* command : {&create, &revoke}) {
    command->add_option("NAME", fleet.token_name, "The token's")->required();
  }
  create.add_option("--role", fleet.role, "read, submit, worker or admin")
      ->type_name("ROLE")
      ->required();
  for (CLI::App* command : {&create, &list, &revoke}) AddStoreOption(*command, fleet);
}

void AddStoreCommands(CLI::App& app, FleetArguments& fleet) {
  CLI::App& store =
      AddCommand(app, "store", "Back up a store, or move it", "store backup monday.db");
  store.require_subcommand(1);
  CLI::App& backup = AddCommand(store, "backup", "Copy the store, even while in use, to a new file",
                                "store backup monday.db");
  CLI::App& restore = AddCommand(
      store, "restore", "Fill an empty store from a backup, or move SQLite to PostgreSQL",
      "store restore gradgate.db --store postgresql://db.example.org/gradgate");
  for (CLI::App* command : {&backup, &restore}) {
    command->add_option("FILE", fleet.backup, "An SQLite store")->required();
    AddStoreOption(*command, fleet);
  }
}

}  // namespace

void AddFleetCommands(CLI::App& app, Arguments& arguments) {
  AddServer(app, arguments.fleet);
  AddWorker(app, arguments);
  AddAccessCommands(app, arguments.fleet);
  AddStoreCommands(app, arguments.fleet);
  for (const char* name : {"check", "bench", "run"}) {
    CLI::App& command = *app.get_subcommand(name);
    AddRepeated(command, "--worker", arguments.fleet.worker_labels, "KEY=VALUE",
                "Only workers with this label; torch=2.11 chooses by PyTorch's build");
    command
        .add_option("--request-id", arguments.fleet.request_id,
                    "Repeating the command with the same one gives the same run")
        ->type_name("TEXT");
  }
}

}  // namespace gradgate
