#include "client/options.h"

#include <CLI/CLI.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace gradgate {

constexpr int kMaxSlots = 1024;

void AddRepeated(CLI::App& command, const char* name, std::vector<std::string>& values,
                 const char* form, const char* help) {
  command
      .add_option_function<std::string>(
          name, [&values](const std::string& value) { values.push_back(value); }, help)
      ->trigger_on_parse()
      ->type_name(form);
}

void AddList(CLI::App& command, const char* name, std::vector<std::string>& values,
             const char* help, const char* form) {
  command.add_option(name, values, help)->allow_extra_args(false)->type_name(form)->delimiter(',');
}

std::string ExamplesText(const char* examples) {
  return absl::StrReplaceAll(absl::StrCat("EXAMPLES:\n", examples), {{"\n", "\n  gradgate "}});
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* help, const char* examples) {
  return *app.add_subcommand(name, help)->footer(ExamplesText(examples));
}

void AddExecutorOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--slots", arguments.slots, "Cases to run at once")
      ->check(CLI::Range(1, kMaxSlots));
  command.add_option("--python", arguments.python, "Run everything on this interpreter's PyTorch")
      ->type_name("PATH");
}

void AddLabelOption(CLI::App& command, Arguments& arguments, const char* help) {
  AddRepeated(command, "--label", arguments.labels, "KEY=VALUE", help);
}

}  // namespace gradgate
