#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class ShowCommand : public Command {
 public:
  ShowCommand() : Command("show", "Print a run as it stands", "show 7f3a9c21") {
    AddRunArgument(*this, id_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context, Printer::Content::kRun));
    return client.Report(client.session().Read(id_));
  }

 private:
  std::string id_;
};

}  // namespace

std::unique_ptr<Command> MakeShowCommand() { return std::make_unique<ShowCommand>(); }

}  // namespace gradgate
