// A command of the command line: its help, its options and what it does. Not thread-safe.
//
// A command declares its options in its constructor, as plain data that points at its own members.
// command_line.cc gives them to CLI11, whose header is too slow to include in every command.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace gradgate {

// The options that every command takes, and its stop signal.
struct Context {
  std::string server;
  std::string format = "text";
  bool verbose = false;
  // Stopped by SIGINT, SIGTERM or SIGHUP.
  std::stop_source stop;
};

// A flag or a positional argument. Only `names`, `target` and `help` are mandatory.
struct Option {
  // Where the value goes. A bool is a flag with no value, and a uint64_t refuses negative numbers.
  using Target = std::variant<bool*, int*, uint64_t*, std::string*, std::vector<std::string>*>;

  // How a vector is filled.
  enum class Values {
    // With every following word, as for a positional argument.
    kWords,
    // With one comma-separated word for each use of the flag.
    kCommaList,
    // With every following word, each split at commas.
    kCommaWords,
    // With one word for each use of the flag, exactly as typed.
    kRepeated,
  };

  // "--seed", "-o,--output", or "SUBJECT" for a positional argument.
  std::string names;
  Target target;
  std::string help;
  // The value's name in the help, such as FILE. Completion uses it too.
  std::string value_name;
  Values values = Values::kWords;
  bool required = false;
  // Show the target's initial value in the help.
  bool show_default = false;
  bool positive = false;
  // Inclusive bounds. The help shows them unless `hide_range` is set.
  std::optional<std::pair<int, int>> range;
  bool hide_range = false;
  // An earlier flag that must be given with this one.
  std::string needs;
};

class Command {
 public:
  // `examples` are command lines without `gradgate`, one on each line.
  Command(std::string name, std::string summary, std::string examples);
  virtual ~Command();
  // The options point into the object.
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  // Called once the options are filled in. Returns the exit status. A command that has subcommands
  // does not override it.
  virtual absl::StatusOr<int> Run(const Context& context);

  // The help lists options and subcommands in the order in which they are added.
  void Add(Option option);
  // Shorthands for the two usual kinds of flag that fill a vector.
  void AddList(const char* name, std::vector<std::string>& values, const char* help,
               const char* value_name = "LIST");
  void AddRepeated(const char* name, std::vector<std::string>& values, const char* help,
                   const char* value_name);
  void AddSubcommand(std::unique_ptr<Command> command);

  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }
  const std::string& examples() const { return examples_; }
  const std::vector<Option>& options() const { return options_; }
  const std::vector<std::unique_ptr<Command>>& subcommands() const { return subcommands_; }

 private:
  const std::string name_, summary_, examples_;
  std::vector<Option> options_;
  std::vector<std::unique_ptr<Command>> subcommands_;
};

// The commands under one heading of `gradgate --help`.
struct CommandGroup {
  std::string heading;
  std::vector<std::unique_ptr<Command>> commands;
};

}  // namespace gradgate
