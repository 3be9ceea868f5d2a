#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

class RunsCommand : public Command {
 public:
  RunsCommand() : Command("runs", "List recent runs", "runs --limit 5") {
    Add({.names = "--limit",
         .target = &limit_,
         .help = "How many (default: 20)",
         .positive = true});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    v1::ListRunsRequest request;
    request.set_limit(limit_);
    ASSIGN_OR_RETURN(const auto runs, client.connection().ListRuns(request));
    return client.Print(runs, RunsText(runs));
  }

 private:
  int limit_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeRunsCommand() { return std::make_unique<RunsCommand>(); }

}  // namespace gradgate
