#include <fstream>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/commands/commands.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"

namespace gradgate {
namespace {

// The request that repeats only `result`, from a run whose request was `original`.
v1::RunSpec ReplayOf(const v1::RunSpec& original, const v1::Result& result) {
  v1::RunSpec spec = StepOf(original, result.step());
  *spec.mutable_bundle() = original.bundle();
  *spec.mutable_labels() = original.labels();
  *spec.mutable_worker_labels() = original.worker_labels();
  spec.clear_baseline();
  spec.clear_results_of();
  if (result.subject().empty()) return spec;
  spec.clear_selectors();
  spec.add_selectors(Selector::Exactly(result.subject(), result.case_()));
  spec.set_replay_of(result.id());
  const auto only = [](auto& values, int value) {
    if (value == 0) return;
    values.Clear();
    values.Add(value);
  };
  only(*spec.mutable_dtypes(), result.dtype());
  only(*spec.mutable_modes(), result.mode());
  only(*spec.mutable_variants(), result.variant());
  if (!result.device().empty()) {
    spec.clear_devices();
    spec.add_devices(result.device());
  }
  return spec;
}

// The executor has serialised the tensors with torch.save. This removes them from `run`, so that
// its report does not print them.
absl::Status SaveTensors(v1::Run& run, const std::string& path) {
  if (run.results().empty() || run.results(0).tensors().empty()) {
    std::cerr << "gradgate: the result has no tensors to save\n";
    return absl::OkStatus();
  }
  std::ofstream file(path, std::ios::binary);
  file << std::exchange(*run.mutable_results(0)->mutable_tensors(), {}) << std::flush;
  if (file) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("cannot write ", path));
}

class ReplayCommand : public Command {
 public:
  ReplayCommand()
      : Command("replay", "Run one result again, exactly", "replay 7f3a9c21-4 --save bad.pt") {
    Add({.names = "RESULT", .target = &id_, .help = "As printed with a failure", .required = true});
    Add({"--save", &save_, "Write a failure's tensors, for torch.load", "FILE"});
    AddExecutorOptions(*this, executors_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client,
                     Client::Open(context, Printer::Content::kRun, {.executors = executors_}));
    const size_t dash = id_.find('-');
    int position = 0;
    if (dash == std::string::npos || !absl::SimpleAtoi(id_.substr(dash + 1), &position)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", id_, "' is no result's id, which looks like 7f3a9c21-4"));
    }
    ASSIGN_OR_RETURN(v1::Run run, client.session().Read(id_.substr(0, dash)));
    if (position < 1 || position > run.results_size()) {
      return absl::NotFoundError(absl::StrCat("run ", run.id(), " has no result ", position));
    }
    v1::RunSpec spec = ReplayOf(run.spec(), run.results(position - 1));
    spec.mutable_options()->set_save_tensors(!save_.empty());
    if (!spec.bundle().files().empty()) {
      std::cerr << "gradgate: this runs the files as they were in run " << run.id()
                << "; `gradgate check` or `bench` tries later edits\n";
    }
    ASSIGN_OR_RETURN(run, client.session().Submit(spec));
    ASSIGN_OR_RETURN(run, client.Follow(run.id()));
    const absl::Status saved = save_.empty() ? absl::OkStatus() : SaveTensors(run, save_);
    absl::StatusOr<int> status = client.Report(run);
    RETURN_IF_ERROR(saved);
    return status;
  }

 private:
  std::string id_, save_;
  ExecutorOptions executors_;
};

}  // namespace

std::unique_ptr<Command> MakeReplayCommand() { return std::make_unique<ReplayCommand>(); }

}  // namespace gradgate
