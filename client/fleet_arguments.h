// The command line of those who run a fleet, or send work to one.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace gradgate {

struct Arguments;

struct FleetArguments {
  std::string listen = "127.0.0.1:7430";
  std::string http = "127.0.0.1:7431";
  std::string store;
  int keep_days = 0;
  // The folder of the certificates.
  std::string tls;
  std::vector<std::string> hosts;

  std::string idle_exit;
  std::string drain_timeout = "25s";
  std::string memory_limit;

  struct {
    int workers = 0, gpus = 0;
    std::vector<std::string> sbatch;
    bool print = false;
  } slurm;

  std::string token_name, role;
  std::string backup;

  std::vector<std::string> worker_labels;
  std::string request_id;
};

// Call after the commands that submit runs have been added, which get options of their own.
void AddFleetCommands(CLI::App& app, Arguments& arguments);

}  // namespace gradgate
