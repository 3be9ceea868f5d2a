#include "client/shared_options.h"

#include "client/values.h"

namespace gradgate {
namespace {

// Each slot is a process that loads PyTorch, so a larger number is surely a mistake.
constexpr int kMaxSlots = 1024;

}  // namespace

FileSources FileOptions::ApplyTo(v1::RunSpec& spec) const {
  spec.mutable_options()->mutable_libraries()->Add(libraries.begin(), libraries.end());
  return {.includes = includes};
}

absl::Status SubmitOptions::ApplyTo(v1::RunSpec& spec) const {
  spec.set_baseline(baseline);
  RETURN_IF_ERROR(ParseLabels(labels, "--label", *spec.mutable_labels()));
  return ParseLabels(worker_labels, "--worker", *spec.mutable_worker_labels());
}

void AddCaseOptions(Command& command, CaseOptions& options) {
  command.Add({.names = "SUBJECT",
               .target = &options.selectors,
               .help = "nn.LSTM, 'nn.*', cases.py, op:aten::gelu",
               .required = true});
  command.AddList("--dtype", options.dtypes,
                  "float64, float32, bfloat16, float16, complex128, complex64");
  command.AddList("--device", options.devices, "cpu, cuda (default: all on offer)");
  command.AddList("--mode", options.modes, "train, eval");
  command.AddList("--variant", options.variants, "eager, compiled, decomposed (Python cases)");
  command.AddList("--size", options.sizes, "Fix a named size", "NAME=N");
  command.AddRepeated("--input", options.inputs, "An operator's next argument: 8x64, dim=1",
                      "VALUE");
  command.Add({"--seed", &options.seed, "Seed of every random draw (default: 0)"});
  command.Add({"--timeout", &options.timeout, "For one case (default: 60s)", "TIME"});
}

void AddExecutorOptions(Command& command, ExecutorOptions& options) {
  command.Add({.names = "--slots",
               .target = &options.slots,
               .help = "Cases to run at once",
               .range = {{1, kMaxSlots}}});
  command.Add(
      {"--python", &options.python, "Run everything on this interpreter's PyTorch", "PATH"});
}

void AddFileOptions(Command& command, FileOptions& options) {
  command.AddRepeated("--library", options.libraries, "A shared library to load first", "FILE");
  command.AddRepeated("--include", options.includes, "A further file or folder that the cases need",
                      "PATH");
}

void AddSubmitOptions(Command& command, SubmitOptions& options) {
  command.Add({"--baseline", &options.baseline, "Compare with this stored run", "RUN"});
  AddLabelOption(command, options.labels, "Kept with the run, beside its git commit and branch");
  AddDetachFlag(command, options.detach);
}

void AddFleetOptions(Command& command, SubmitOptions& options) {
  command.AddRepeated("--worker", options.worker_labels,
                      "Only workers with this label; torch=2.11 chooses by PyTorch's build",
                      "KEY=VALUE");
  command.Add({"--request-id", &options.request_id,
               "Repeating the command with the same one gives the same run", "TEXT"});
}

void AddWorkerOptions(Command& command, WorkerOptions& options) {
  AddExecutorOptions(command, options.executors);
  AddLabelOption(command, options.labels, "For --worker, or a suite's `workers`, to choose by");
  command.Add({"--idle-exit", &options.idle_exit, "Leave after this long with no job", "TIME"});
  command.Add({.names = "--drain-timeout",
               .target = &options.drain_timeout,
               .help = "After SIGTERM, how long running jobs may take to finish",
               .value_name = "TIME",
               .show_default = true});
  command.Add({"--memory-limit", &options.memory_limit,
               "For each executor, such as 8GiB (default: none)", "SIZE"});
}

void AddRunArgument(Command& command, std::string& id) {
  command.Add(
      {.names = "RUN", .target = &id, .help = "A run's id, or the start of it", .required = true});
}

void AddDetachFlag(Command& command, bool& detach) {
  command.Add({"--detach", &detach, "Print the run's id and leave it to the server"});
}

void AddLabelOption(Command& command, std::vector<std::string>& labels, const char* help) {
  command.AddRepeated("--label", labels, help, "KEY=VALUE");
}

void AddStoreOption(Command& command, std::string& store) {
  command.Add({"--store", &store,
               "sqlite://PATH or postgresql://... (default: GRADGATE_STORE, else in GRADGATE_HOME)",
               "URL"});
}

}  // namespace gradgate
