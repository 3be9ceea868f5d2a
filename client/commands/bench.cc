#include "client/client.h"
#include "client/commands/commands.h"
#include "client/values.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class BenchCommand : public Command {
 public:
  BenchCommand()
      : Command("bench", "Time forward and backward",
                "bench nn.LSTM --size batch=8\n"
                "bench cases.py::fused --against cases.py::plain --size rows=512\n"
                "bench cases.py --baseline 7f3a9c21") {
    AddCaseOptions(*this, cases_);
    AddSubmitOptions(*this, submit_);
    AddFileOptions(*this, files_);
    AddExecutorOptions(*this, executors_);
    Add({"--against", &against_, "Time this subject in turns with each", "SUBJECT"});
    Add({"--against-python", &against_python_,
         "Time the same subjects in turns on this interpreter's PyTorch", "PATH"});
    AddList("--phase", phases_, "forward, backward, forward-backward (default: all)");
    Add({.names = "--threads",
         .target = &threads_,
         .help = "PyTorch's CPU threads (default: 1)",
         .positive = true});
    Add({"--budget", &budget_, "To sample one phase, at most (default: 1s)", "TIME"});
    Add({"--threshold", &threshold_,
         "The smallest change to report (default: 3% in one process, else 5%)", "PERCENT"});
    AddFleetOptions(*this, submit_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(v1::RunSpec spec, SpecFrom(cases_, v1::ACTION_BENCH));
    RETURN_IF_ERROR(ParseTimingOptions(*spec.mutable_options()));
    spec.set_against(against_);
    // With a server, the path is on the workers.
    spec.set_against_python(context.server.empty() ? AbsoluteIfExists(against_python_)
                                                   : against_python_);
    const FileSources sources = files_.ApplyTo(spec);
    return SubmitAndReport(context, spec, sources, submit_, executors_);
  }

 private:
  absl::Status ParseTimingOptions(v1::Options& options) const {
    if (!budget_.empty()) {
      ASSIGN_OR_RETURN(const double seconds, ParseSeconds(budget_, "--budget"));
      options.set_budget_seconds(seconds);
    }
    if (!threshold_.empty()) {
      ASSIGN_OR_RETURN(const double share, ParseFraction(threshold_, "--threshold"));
      options.set_threshold(share);
    }
    options.set_threads(threads_);
    return ParseAll<v1::Phase>(phases_, *options.mutable_phases());
  }

  CaseOptions cases_;
  SubmitOptions submit_;
  FileOptions files_;
  ExecutorOptions executors_;
  std::string against_, against_python_, budget_, threshold_;
  std::vector<std::string> phases_;
  int threads_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace gradgate
