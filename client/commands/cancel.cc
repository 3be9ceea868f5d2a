#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

class CancelCommand : public Command {
 public:
  CancelCommand() : Command("cancel", "Stop a run", "cancel 7f3a9c21") {
    AddRunArgument(*this, id_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    ASSIGN_OR_RETURN(const v1::Run run, client.session().Cancel(id_));
    return client.Print(run, SummaryText(run));
  }

 private:
  std::string id_;
};

}  // namespace

std::unique_ptr<Command> MakeCancelCommand() { return std::make_unique<CancelCommand>(); }

}  // namespace gradgate
