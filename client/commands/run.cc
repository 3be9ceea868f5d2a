#include "client/client.h"
#include "client/commands/commands.h"
#include "client/suite/suite.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class RunCommand : public Command {
 public:
  RunCommand() : Command("run", "Run a suite of checks and timings", "run examples/nightly.yaml") {
    Add({.names = "SUITE", .target = &file_, .help = "A YAML file", .required = true});
    AddSubmitOptions(*this, submit_);
    AddExecutorOptions(*this, executors_);
    AddFleetOptions(*this, submit_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(const Suite suite, ReadSuite(file_, file_));
    return SubmitAndReport(context, suite.spec, {suite.includes, suite.folder}, submit_,
                           executors_);
  }

 private:
  std::string file_;
  SubmitOptions submit_;
  ExecutorOptions executors_;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace gradgate
