#include "client/command.h"

namespace gradgate {

Command::Command(std::string name, std::string summary, std::string examples)
    : name_(std::move(name)), summary_(std::move(summary)), examples_(std::move(examples)) {}

Command::~Command() = default;

absl::StatusOr<int> Command::Run(const Context& /*context*/) {
  return absl::InvalidArgumentError(name_ + " needs a subcommand");
}

void Command::Add(Option option) { options_.push_back(std::move(option)); }

void Command::AddList(const char* name, std::vector<std::string>& values, const char* help,
                      const char* value_name) {
  Add({name, &values, help, value_name, Option::Values::kCommaList});
}

void Command::AddRepeated(const char* name, std::vector<std::string>& values, const char* help,
                          const char* value_name) {
  Add({name, &values, help, value_name, Option::Values::kRepeated});
}

void Command::AddSubcommand(std::unique_ptr<Command> command) {
  subcommands_.push_back(std::move(command));
}

}  // namespace gradgate
