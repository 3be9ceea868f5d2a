// The command line of those who run a fleet.
#pragma once

#include <string>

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
};

void AddFleetCommands(CLI::App& app, Arguments& arguments);

}  // namespace gradgate
