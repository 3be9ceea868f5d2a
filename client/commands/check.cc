#include "client/client.h"
#include "client/commands/commands.h"
#include "common/names.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class CheckCommand : public Command {
 public:
  CheckCommand()
      : Command("check", "Check values and gradients",
                "check nn.LSTM\n"
                "check cases.py --dtype float64,bf16 --checks gradient\n"
                "check op:aten::gelu --input 8x64") {
    AddCaseOptions(*this, cases_);
    AddSubmitOptions(*this, submit_);
    AddFileOptions(*this, files_);
    AddExecutorOptions(*this, executors_);
    AddList("--checks", checks_,
            "forward, gradient, forward-mode, second-order, forward-over-forward, layout, purity, "
            "precision, errors, all");
    Add({"--exhaustive", &exhaustive_, "Compare every Jacobian entry"});
    AddFleetOptions(*this, submit_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(v1::RunSpec spec, SpecFrom(cases_, v1::ACTION_CHECK));
    RETURN_IF_ERROR(ParseChecks(checks_, *spec.mutable_options()));
    spec.mutable_options()->set_exhaustive(exhaustive_);
    const FileSources sources = files_.ApplyTo(spec);
    return SubmitAndReport(context, spec, sources, submit_, executors_);
  }

 private:
  CaseOptions cases_;
  SubmitOptions submit_;
  FileOptions files_;
  ExecutorOptions executors_;
  std::vector<std::string> checks_;
  bool exhaustive_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace gradgate
