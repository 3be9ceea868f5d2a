// Parses the command line into a command's options, and prints the help. Not thread-safe.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/command.h"

namespace gradgate {

// Fills `context` and the options of the command that `argv` names, and returns that command.
// Returns null if it has printed the help or the version instead.
absl::StatusOr<Command*> ParseCommandLine(const std::vector<CommandGroup>& groups,
                                          std::span<const char* const> argv, Context& context);

// What a command accepts, including the global flags. For shell completion.
struct Syntax {
  struct Word {
    // `value` is as the help shows it, such as RUN; empty for a flag that takes none.
    std::string name, value, help;
  };

  std::string name, help;
  std::vector<Word> flags, positionals;
  std::vector<Syntax> commands;
};

Syntax CommandLineSyntax(const std::vector<CommandGroup>& groups);

}  // namespace gradgate
