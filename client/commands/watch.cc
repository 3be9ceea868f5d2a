#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class WatchCommand : public Command {
 public:
  WatchCommand() : Command("watch", "Follow a run to its end", "watch 7f3a9c21") {
    AddRunArgument(*this, id_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context, Printer::Content::kRun));
    return client.Report(client.Follow(id_));
  }

 private:
  std::string id_;
};

}  // namespace

std::unique_ptr<Command> MakeWatchCommand() { return std::make_unique<WatchCommand>(); }

}  // namespace gradgate
