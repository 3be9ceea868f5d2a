#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

class WorkersCommand : public Command {
 public:
  WorkersCommand() : Command("workers", "List live workers", "workers --server localhost:7430") {}

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    ASSIGN_OR_RETURN(const auto workers, client.connection().ListWorkers({}));
    return client.Print(workers, WorkersText(workers));
  }
};

}  // namespace

std::unique_ptr<Command> MakeWorkersCommand() { return std::make_unique<WorkersCommand>(); }

}  // namespace gradgate
