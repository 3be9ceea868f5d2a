#include "client/arguments.h"

#include <CLI/CLI.hpp>

#include "proto/names.h"
#include "proto/version.h"

namespace gradgate {
namespace {

constexpr int kMaxSlots = 1024;

// Repeatable, one value at a time, so that a subject after it is not taken for another value.
CLI::Option* AddRepeated(CLI::App& command, const char* name, std::vector<std::string>& values,
                         const char* form, const char* help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->type_name(form);
}

void AddList(CLI::App& command, const char* name, std::vector<std::string>& values,
             const char* help) {
  AddRepeated(command, name, values, "LIST", help)->delimiter(',');
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* help, const char* example) {
  return *app.add_subcommand(name, help)->footer(std::string("Example: gradgate ") + example);
}

void AddExecutorOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--slots", arguments.slots, "Cases to run at once")
      ->check(CLI::Range(1, kMaxSlots));
  command.add_option("--python", arguments.python, "Run everything on this interpreter's PyTorch")
      ->type_name("PATH");
}

void AddFileOptions(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--library", arguments.libraries, "FILE", "A shared library to load first");
  AddRepeated(command, "--include", arguments.includes, "PATH",
              "A further file or folder that the cases need");
  AddExecutorOptions(command, arguments);
}

void AddRunOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("SUBJECT", arguments.selectors, "nn.LSTM, 'nn.*', cases.py, op:aten::gelu")
      ->required();
  AddList(command, "--dtype", arguments.dtypes,
          "float64, float32, bfloat16, float16, complex128, complex64");
  AddList(command, "--device", arguments.devices, "cpu, cuda (default: all on offer)");
  AddList(command, "--mode", arguments.modes, "train, eval");
  AddList(command, "--variant", arguments.variants, "eager, compiled, decomposed (Python cases)");
  AddRepeated(command, "--size", arguments.sizes, "NAME=N", "Fix a named size")->delimiter(',');
  AddRepeated(command, "--input", arguments.inputs, "VALUE",
              "An operator's next argument: 8x64, dim=1");
  command.add_option("--seed", arguments.seed, "Seed of every random draw (default: 0)")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--timeout", arguments.timeout, "For one case (default: 60s)")
      ->type_name("TIME");
  command.add_flag("--detach", arguments.detach, "Print the run's id and leave it to the server");
  AddFileOptions(command, arguments);
}

void AddRunCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& check = AddCommand(app, "check", "Check values and gradients",
                               "check nn.LSTM cases.py --dtype float64,bf16 --checks gradient");
  AddRunOptions(check, arguments);
  AddList(check, "--checks", arguments.checks,
          "forward, gradient, forward-mode, second-order, forward-over-forward, layout, purity, "
          "precision, errors, all");
  check.add_flag("--exhaustive", arguments.exhaustive, "Compare every Jacobian entry");
  AddRunOptions(
      AddCommand(app, "bench", "Time forward and backward", "bench nn.LSTM --size batch=8"),
      arguments);

  CLI::App& list = AddCommand(app, "list", "List subjects", "list 'nn.Conv*' --cases");
  list.add_option("PATTERN", arguments.selectors, "As for check (default: the catalogue)");
  list.add_flag("--cases", arguments.list_cases, "One line for each case");
  AddFileOptions(list, arguments);

  CLI::App& replay =
      AddCommand(app, "replay", "Run one result again, exactly", "replay 7f3a9c21-4 --save bad.pt");
  replay.add_option("RESULT", arguments.id, "As printed with a failure")->required();
  replay.add_option("--save", arguments.save, "Write a failure's tensors, for torch.load")
      ->type_name("FILE");
  AddExecutorOptions(replay, arguments);
}

void AddServiceCommands(CLI::App& app, Arguments& arguments) {
  AddCommand(app, "runs", "List recent runs", "runs --limit 5")
      .add_option("--limit", arguments.limit, "How many (default: 20)")
      ->check(CLI::PositiveNumber.description(""));
  for (CLI::App* command : {&AddCommand(app, "show", "Print a run as it stands", "show 7f3a9c21"),
                            &AddCommand(app, "watch", "Follow a run to its end", "watch 7f3a9c21"),
                            &AddCommand(app, "cancel", "Stop a run", "cancel 7f3a9c21")}) {
    command->add_option("RUN", arguments.id, "A run's id, or the start of it")->required();
  }
  AddCommand(app, "workers", "List live workers", "workers --server localhost:7430");

  CLI::App& server =
      AddCommand(app, "server", "Run the coordinator", "server --listen localhost:7430");
  server.add_option("--listen", arguments.listen, "For gRPC")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  server.add_option("--http", arguments.http, "For /metrics")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  server.add_option("--store", arguments.store, "sqlite://PATH (default: in GRADGATE_HOME)")
      ->type_name("URL");

  CLI::App& worker = AddCommand(app, "worker", "Run jobs for a coordinator",
                                "worker --server localhost:7430 --slots 4");
  AddExecutorOptions(worker, arguments);
  AddRepeated(worker, "--label", arguments.labels, "KEY=VALUE", "Shown by `gradgate workers`");
}

// What is left over after parsing: a mistyped command or flag, or one word too many.
absl::Status RefuseExtra(const CLI::App& app, const CLI::App* command, const std::string& typed) {
  std::vector<std::string> valid;
  if (!typed.starts_with("-")) {
    if (command != nullptr) return UnknownName("argument", typed, {});
    for (const CLI::App* known : app.get_subcommands({})) valid.push_back(known->get_name());
    return UnknownName("command", typed, valid);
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

absl::StatusOr<Arguments> ParseArguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app("Checks the gradients of PyTorch modules and kernels, and times them.", "gradgate");
  app.fallthrough()->allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("gradgate ") + kVersion);
  app.add_option("--server", arguments.server, "The coordinator (default: run in this process)")
      ->envname("GRADGATE_SERVER")
      ->type_name("HOST:PORT");
  app.add_option("--format", arguments.format, "text or json")->type_name("FORMAT");
  app.add_flag("-v,--verbose", arguments.verbose, "Print every result and check");
  AddRunCommands(app, arguments);
  AddServiceCommands(app, arguments);

  absl::Status malformed;
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Arguments();
  } catch (const CLI::ParseError& error) {
    malformed = absl::InvalidArgumentError(error.what());
  }
  const CLI::App* command = app.get_subcommands().empty() ? nullptr : app.get_subcommands().front();
  for (const std::string& extra : app.remaining(true)) {
    if (extra != "--") return RefuseExtra(app, command, extra);
  }
  RETURN_IF_ERROR(malformed);
  if (command == nullptr) return absl::InvalidArgumentError("give a command\n" + app.help());
  arguments.command = command->get_name();
  return arguments;
}

}  // namespace gradgate
