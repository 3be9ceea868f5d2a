// The command line, as typed.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/fleet_arguments.h"

namespace gradgate {

struct Arguments {
  // Such as `check` or `schedule add`. Empty if help or the version was printed instead.
  std::string command;

  std::string server;
  std::string format = "text";
  bool detach = false;
  bool verbose = false;

  std::vector<std::string> selectors, dtypes, devices, modes, variants, checks, sizes;
  std::vector<std::string> inputs, libraries, includes;
  uint64_t seed = 0;
  bool exhaustive = false;
  std::string timeout;
  bool list_cases = false;

  std::string against, against_python, baseline, budget, threshold;
  std::vector<std::string> phases;
  int threads = 0;

  std::string suite, schedule, cron, timezone, repository, ref;
  bool replace = false;
  std::string mute_for = "7d";
  std::string reason;

  // Of a run or a result.
  std::string id;
  int limit = 0;
  std::string save;

  std::string output, shell;
  int port = 0;

  FleetArguments fleet;

  int slots = 0;
  std::string python;
  std::vector<std::string> labels;
};

absl::StatusOr<Arguments> ParseArguments(int argc, const char* const* argv);

// What a command takes, for completion.
struct Syntax {
  struct Word {
    // `value` is as the help shows it, such as RUN; empty for a flag that takes none.
    std::string name, value, help;
  };

  std::string name, help;
  std::vector<Word> flags, positionals;
  std::vector<Syntax> commands;
};

Syntax CommandLineSyntax();

}  // namespace gradgate
