#include "client/arguments.h"

#include <CLI/CLI.hpp>

#include "client/fleet_arguments.h"
#include "client/options.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/text.h"
#include "common/version.h"

namespace gradgate {
namespace {

constexpr int kMaxPort = 65535;

void AddFileOptions(CLI::App& command, Arguments& arguments) {
  AddRepeated(command, "--library", arguments.libraries, "FILE", "A shared library to load first");
  AddRepeated(command, "--include", arguments.includes, "PATH",
              "A further file or folder that the cases need");
  AddExecutorOptions(command, arguments);
}

void AddDetachFlag(CLI::App& command, Arguments& arguments) {
  command.add_flag("--detach", arguments.detach, "Print the run's id and leave it to the server");
}

void AddSubmitOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--baseline", arguments.baseline, "Compare with this stored run")
      ->type_name("RUN");
  AddLabelOption(command, arguments, "Kept with the run, beside its git commit and branch");
  AddDetachFlag(command, arguments);
}

void AddRunOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("SUBJECT", arguments.selectors, "nn.LSTM, 'nn.*', cases.py, op:aten::gelu")
      ->required();
  AddList(command, "--dtype", arguments.dtypes,
          "float64, float32, bfloat16, float16, complex128, complex64");
  AddList(command, "--device", arguments.devices, "cpu, cuda (default: all on offer)");
  AddList(command, "--mode", arguments.modes, "train, eval");
  AddList(command, "--variant", arguments.variants, "eager, compiled, decomposed (Python cases)");
  AddList(command, "--size", arguments.sizes, "Fix a named size", "NAME=N");
  AddRepeated(command, "--input", arguments.inputs, "VALUE",
              "An operator's next argument: 8x64, dim=1");
  command.add_option("--seed", arguments.seed, "Seed of every random draw (default: 0)")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--timeout", arguments.timeout, "For one case (default: 60s)")
      ->type_name("TIME");
  AddSubmitOptions(command, arguments);
  AddFileOptions(command, arguments);
}

void AddTimingCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& bench = AddCommand(app, "bench", "Time forward and backward",
                               "bench nn.LSTM --size batch=8\n"
                               "bench cases.py::fused --against cases.py::plain --size rows=512\n"
                               "bench cases.py --baseline 7f3a9c21");
  AddRunOptions(bench, arguments);
  bench.add_option("--against", arguments.against, "Time this subject in turns with each")
      ->type_name("SUBJECT");
  bench
      .add_option("--against-python", arguments.against_python,
                  "Time the same subjects in turns on this interpreter's PyTorch")
      ->type_name("PATH");
  AddList(bench, "--phase", arguments.phases, "forward, backward, forward-backward (default: all)");
  bench.add_option("--threads", arguments.threads, "PyTorch's CPU threads (default: 1)")
      ->check(CLI::PositiveNumber.description(""));
  bench.add_option("--budget", arguments.budget, "To sample one phase, at most (default: 1s)")
      ->type_name("TIME");
  bench
      .add_option("--threshold", arguments.threshold,
                  "The smallest change to report (default: 3% in one process, else 5%)")
      ->type_name("PERCENT");

  CLI::App& compare =
      AddCommand(app, "compare", "Compare two stored runs", "compare 7f3a9c21 c04d11e8");
  compare.add_option("BASELINE", arguments.baseline, "The earlier run")->required();
  compare.add_option("RUN", arguments.id, "The later one, whose changed timings are run again")
      ->required();
  AddExecutorOptions(compare, arguments);

  CLI::App& history =
      AddCommand(app, "history", "Show stored timings, and the runs at which they changed",
                 "history nn.LSTM --schedule nightly --phase forward");
  history.add_option("SUBJECT", arguments.selectors, "As for check (default: all)");
  AddList(history, "--dtype", arguments.dtypes, "Only these");
  AddList(history, "--device", arguments.devices, "Only these");
  AddList(history, "--phase", arguments.phases, "Only these");
  history.add_option("--schedule", arguments.schedule, "Only this schedule's runs")
      ->type_name("SCHEDULE");
  AddLabelOption(history, arguments, "Only runs with this label");
  history.add_option("--limit", arguments.limit, "The latest runs of each series (default: 100)")
      ->check(CLI::PositiveNumber.description(""));

  CLI::App& accept =
      AddCommand(app, "accept", "Make a schedule's run the baseline of its later ones",
                 "accept 7f3a9c21 nn.LSTM");
  accept.add_option("RUN", arguments.id, "A run of the schedule")->required();
  accept.add_option("SUBJECT", arguments.selectors, "As for check (default: all)");

  CLI::App& mute =
      AddCommand(app, "mute", "Keep a subject's timings out of the exit status for a while",
                 "mute nn.LSTM --for 14d --reason 'cuDNN upgrade'");
  mute.add_option("SUBJECT", arguments.selectors, "As for check (default: list what is muted)");
  mute.add_option("--for", arguments.mute_for, "How long")
      ->type_name("TIME")
      ->capture_default_str();
  mute.add_option("--reason", arguments.reason, "Shown in the list");
  AddCommand(app, "unmute", "Lift a mute", "unmute nn.LSTM")
      .add_option("SUBJECT", arguments.selectors, "As it was muted")
      ->required();
}

void AddSuiteCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& run =
      AddCommand(app, "run", "Run a suite of checks and timings", "run examples/nightly.yaml");
  run.add_option("SUITE", arguments.suite, "A YAML file")->required();
  AddSubmitOptions(run, arguments);
  AddExecutorOptions(run, arguments);

  const char* example =
      "schedule add nightly --cron '0 2 * * *' --timezone Europe/Berlin nightly.yaml";
  CLI::App& schedule = AddCommand(app, "schedule", "Run suites by the clock", example);
  schedule.require_subcommand(1);
  AddCommand(schedule, "list", "List schedules", "schedule list");
  CLI::App& add = AddCommand(schedule, "add", "Store a schedule", example);
  CLI::App& trigger =
      AddCommand(schedule, "trigger", "Fire a schedule now", "schedule trigger nightly");
  for (CLI::App* command :
       {&add, &trigger,
        &AddCommand(schedule, "remove", "Remove a schedule", "schedule remove nightly")}) {
    command->add_option("SCHEDULE", arguments.schedule, "Its name")->required();
  }
  add.add_option("SUITE", arguments.suite,
                 "A YAML file, stored as it is now; or its path in the repository")
      ->required();
  add.add_option("--cron", arguments.cron, "Minute, hour, day, month and weekday")->required();
  add.add_option("--timezone", arguments.timezone, "Such as Europe/Berlin (default: UTC)");
  CLI::Option* repository =
      add.add_option("--repository", arguments.repository, "Fetched by the server at each firing")
          ->type_name("URL");
  add.add_option("--ref", arguments.ref, "A branch, tag or commit (default: HEAD)")
      ->needs(repository);
  add.add_flag("--replace", arguments.replace,
               "Change the schedule of this name, and keep its history");
  AddLabelOption(add, arguments, "Kept with each run");
  AddDetachFlag(trigger, arguments);
  AddExecutorOptions(trigger, arguments);
}

void AddRunCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& check = AddCommand(app, "check", "Check values and gradients",
                               "check nn.LSTM\n"
                               "check cases.py --dtype float64,bf16 --checks gradient\n"
                               "check op:aten::gelu --input 8x64");
  AddRunOptions(check, arguments);
  AddList(check, "--checks", arguments.checks,
          "forward, gradient, forward-mode, second-order, forward-over-forward, layout, purity, "
          "precision, errors, all");
  check.add_flag("--exhaustive", arguments.exhaustive, "Compare every Jacobian entry");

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

void AddStoredRunCommands(CLI::App& app, Arguments& arguments) {
  AddCommand(app, "runs", "List recent runs", "runs --limit 5")
      .add_option("--limit", arguments.limit, "How many (default: 20)")
      ->check(CLI::PositiveNumber.description(""));
  for (CLI::App* command : {&AddCommand(app, "show", "Print a run as it stands", "show 7f3a9c21"),
                            &AddCommand(app, "watch", "Follow a run to its end", "watch 7f3a9c21"),
                            &AddCommand(app, "cancel", "Stop a run", "cancel 7f3a9c21")}) {
    command->add_option("RUN", arguments.id, "A run's id, or the start of it")->required();
  }
  CLI::App& report = AddCommand(app, "report", "Write a run's pages as one HTML file",
                                "report 7f3a9c21 -o report.html");
  report.add_option("RUN", arguments.id, "A run's id, or the start of it")->required();
  report
      .add_option("-o,--output", arguments.output, "Or - to print it (default: gradgate-RUN.html)")
      ->type_name("FILE");
  AddCommand(app, "browse", "Show the local runs and timings in a browser", "browse")
      .add_option("--port", arguments.port, "On loopback (default: a free one)")
      ->check(CLI::Range(1, kMaxPort).description(""));
}

void AddSetUpCommands(CLI::App& app, Arguments& arguments) {
  AddCommand(app, "doctor", "Examine PyTorch, the devices, the server and the sources of noise",
             "doctor\ndoctor --server localhost:7430")
      .add_option("--python", arguments.python, "Examine this interpreter's PyTorch")
      ->type_name("PATH");
  AddCommand(app, "completion", "Print a shell's completion script",
             "completion bash > ~/.local/share/bash-completion/completions/gradgate\n"
             "completion fish > ~/.config/fish/completions/gradgate.fish")
      .add_option("SHELL", arguments.shell, "bash, zsh or fish")
      ->required();
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  app.fallthrough()->allow_extras()->require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  app.set_version_flag("--version", std::string("gradgate ") + kVersion);
  app.add_option("--server", arguments.server, "The coordinator (default: run in this process)")
      ->envname("GRADGATE_SERVER")
      ->type_name("HOST:PORT");
  app.add_option("--format", arguments.format,
                 "text or json; for a run, also junit, markdown or gbench")
      ->type_name("FORMAT");
  app.add_flag("-v,--verbose", arguments.verbose, "Print every result and check");
  // A command takes its heading in the help from the group that `app` has when it is added.
  app.group("CHECKS");
  AddRunCommands(app, arguments);
  app.group("TIMINGS");
  AddTimingCommands(app, arguments);
  app.group("SUITES");
  AddSuiteCommands(app, arguments);
  app.group("STORED RUNS");
  AddStoredRunCommands(app, arguments);
  app.group("FLEET");
  AddFleetCommands(app, arguments);
  AddCommand(app, "workers", "List live workers", "workers --server localhost:7430");
  app.group("SET-UP");
  AddSetUpCommands(app, arguments);
  app.footer(
      ExamplesText("check nn.LSTM\nbench cases.py::fused --against cases.py::plain\n"
                   "browse\ncheck --help"));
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

// What is left over after parsing: a mistyped command or flag, or one word too many.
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

absl::StatusOr<Arguments> ParseArguments(int argc, const char* const* argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word.size() <= kMaxTextBytes && Tail(word) != word)
      return absl::InvalidArgumentError("the argument '" + Tail(word) + "' is not UTF-8");
  }
  Arguments arguments;
  CLI::App app("Checks the gradients of PyTorch modules and kernels, and times them.", "gradgate");
  AddCommands(app, arguments);

  absl::Status malformed;
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Arguments();
  } catch (const CLI::ParseError& error) {
    malformed = absl::InvalidArgumentError(error.what());
  }
  const CLI::App* command = nullptr;
  for (const CLI::App* level = &app; !level->get_subcommands().empty(); level = command) {
    command = level->get_subcommands().front();
    arguments.command += (level == &app ? "" : " ") + command->get_name();
  }
  for (const std::string& extra : app.remaining(true)) {
    if (extra != "--") return RefuseExtra(app, command, extra);
  }
  RETURN_IF_ERROR(malformed);
  if (command == nullptr) return absl::InvalidArgumentError("give a command\n" + app.help());
  return arguments;
}

Syntax CommandLineSyntax() {
  Arguments unused;
  CLI::App app;
  AddCommands(app, unused);
  return SyntaxOf(app);
}

}  // namespace gradgate
