#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class CompareCommand : public Command {
 public:
  CompareCommand() : Command("compare", "Compare two stored runs", "compare 7f3a9c21 c04d11e8") {
    Add({.names = "BASELINE", .target = &baseline_, .help = "The earlier run", .required = true});
    Add({.names = "RUN",
         .target = &id_,
         .help = "The later one, whose changed timings are run again",
         .required = true});
    AddExecutorOptions(*this, executors_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client,
                     Client::Open(context, Printer::Content::kRun, {.executors = executors_}));
    ASSIGN_OR_RETURN(const v1::Run later, client.session().Read(id_));
    v1::RunSpec spec = later.spec();
    spec.set_baseline(baseline_);
    spec.set_results_of(later.id());
    return client.Await(client.session().Submit(spec));
  }

 private:
  std::string baseline_, id_;
  ExecutorOptions executors_;
};

}  // namespace

std::unique_ptr<Command> MakeCompareCommand() { return std::make_unique<CompareCommand>(); }

}  // namespace gradgate
