#include "client/command_line.h"

#include <CLI/CLI.hpp>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/text.h"
#include "common/version.h"

namespace gradgate {
namespace {

using CommandsByApp = std::map<const CLI::App*, Command*>;

std::string ExamplesText(const std::string& examples) {
  return absl::StrReplaceAll(absl::StrCat("EXAMPLES:\n", examples), {{"\n", "\n  gradgate "}});
}

CLI::Option* Bind(CLI::App& app, const Option& option, bool& target) {
  return app.add_flag(option.names, target, option.help);
}

CLI::Option* Bind(CLI::App& app, const Option& option, std::vector<std::string>& target) {
  if (option.values == Option::Values::kRepeated) {
    // Bound to a vector, CLI11 would split a value such as `[1,2]` at its commas.
    const auto append = [&target](const std::string& value) { target.push_back(value); };
    return app.add_option_function<std::string>(option.names, append, option.help)
        ->trigger_on_parse();
  }
  CLI::Option* added = app.add_option(option.names, target, option.help);
  if (option.values != Option::Values::kWords) added->delimiter(',');
  if (option.values == Option::Values::kCommaList) added->allow_extra_args(false);
  return added;
}

template <typename Value>
CLI::Option* Bind(CLI::App& app, const Option& option, Value& target) {
  return app.add_option(option.names, target, option.help);
}

void AddOption(CLI::App& app, const Option& option) {
  CLI::Option& added =
      *std::visit([&](auto* target) { return Bind(app, option, *target); }, option.target);
  if (!option.value_name.empty()) added.type_name(option.value_name);
  if (option.required) added.required();
  if (option.show_default) added.capture_default_str();
  if (!option.needs.empty()) added.needs(option.needs);
  if (option.positive) added.check(CLI::PositiveNumber.description(""));
  if (std::holds_alternative<uint64_t*>(option.target)) {
    added.check(CLI::NonNegativeNumber.description(""));
  }
  if (option.range) {
    CLI::Range range(option.range->first, option.range->second);
    if (option.hide_range) range.description("");
    added.check(range);
  }
}

void AddCommand(CLI::App& parent, Command& command, CommandsByApp& commands) {
  CLI::App& app = *parent.add_subcommand(command.name(), command.summary());
  commands[&app] = &command;
  app.footer(ExamplesText(command.examples()));
  for (const Option& option : command.options()) AddOption(app, option);
  if (!command.subcommands().empty()) app.require_subcommand(1);
  for (const auto& inner : command.subcommands()) AddCommand(app, *inner, commands);
}

CommandsByApp Declare(CLI::App& app, const std::vector<CommandGroup>& groups, Context& context) {
  app.fallthrough()->allow_extras()->require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  app.set_version_flag("--version", std::string("gradgate ") + kVersion);
  app.add_option("--server", context.server, "The coordinator (default: run in this process)")
      ->envname("GRADGATE_SERVER")
      ->type_name("HOST:PORT");
  app.add_option("--format", context.format,
                 "text or json; for a run, also junit, markdown or gbench")
      ->type_name("FORMAT");
  app.add_flag("-v,--verbose", context.verbose, "Print every result and check");
  CommandsByApp commands;
  for (const CommandGroup& group : groups) {
    // A command takes its heading in the help from the group that `app` has when it is added.
    app.group(group.heading);
    for (const auto& command : group.commands) AddCommand(app, *command, commands);
  }
  app.footer(
      ExamplesText("check nn.LSTM\nbench cases.py::fused --against cases.py::plain\n"
                   "browse\ncheck --help"));
  return commands;
}

Syntax SyntaxOf(const CLI::App& command) {
  Syntax syntax{command.get_name(), command.get_description()};
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (option->get_positional()) {
      syntax.positionals.push_back({name, name});
    } else {
      const std::string value = option->get_items_expected_max() > 0 ? option->get_type_name() : "";
      syntax.flags.push_back({name, value, option->get_description()});
    }
  }
  for (const CLI::App* inner : command.get_subcommands({})) {
    syntax.commands.push_back(SyntaxOf(*inner));
  }
  return syntax;
}

// The error for a word that is left over after parsing: a mistyped command or flag, or one word too
// many.
absl::Status RefuseExtra(const CLI::App& app, const CLI::App* command, const std::string& typed) {
  std::vector<std::string> valid;
  if (!typed.starts_with("-")) {
    for (const CLI::App* known : (command != nullptr ? command : &app)->get_subcommands({})) {
      valid.push_back(known->get_name());
    }
    return UnknownName(valid.empty() ? "argument" : "command", typed, valid);
  }
  for (const CLI::App* owner : {&app, command}) {
    if (owner == nullptr) continue;
    for (const CLI::Option* option : owner->get_options()) {
      for (const std::string& name : option->get_lnames()) valid.push_back("--" + name);
    }
  }
  return UnknownName("flag", typed.substr(0, typed.find('=')), valid);
}

}  // namespace

absl::StatusOr<Command*> ParseCommandLine(const std::vector<CommandGroup>& groups,
                                          std::span<const char* const> argv, Context& context) {
  for (const std::string_view word : argv.subspan(1)) {
    if (word.size() <= kMaxTextBytes && Tail(word) != word)
      return absl::InvalidArgumentError("the argument '" + Tail(word) + "' is not UTF-8");
  }
  CLI::App app("Checks the gradients of PyTorch modules and kernels, and times them.", "gradgate");
  const CommandsByApp commands = Declare(app, groups, context);

  absl::Status malformed;
  try {
    app.parse(static_cast<int>(argv.size()), argv.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    malformed = absl::InvalidArgumentError(error.what());
  }
  const CLI::App* command = nullptr;
  for (const CLI::App* level = &app; !level->get_subcommands().empty(); level = command) {
    command = level->get_subcommands().front();
  }
  for (const std::string& extra : app.remaining(true)) {
    if (extra != "--") return RefuseExtra(app, command, extra);
  }
  RETURN_IF_ERROR(malformed);
  if (command == nullptr) return absl::InvalidArgumentError("give a command\n" + app.help());
  return commands.at(command);
}

Syntax CommandLineSyntax(const std::vector<CommandGroup>& groups) {
  Context unused;
  CLI::App app;
  Declare(app, groups, unused);
  return SyntaxOf(app);
}

}  // namespace gradgate
