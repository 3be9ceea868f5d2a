#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

class AcceptCommand : public Command {
 public:
  AcceptCommand()
      : Command("accept", "Make a schedule's run the baseline of its later ones",
                "accept 7f3a9c21 nn.LSTM") {
    Add({.names = "RUN", .target = &id_, .help = "A run of the schedule", .required = true});
    Add({"SUBJECT", &selectors_, "As for check (default: all)"});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    v1::AcceptRequest request;
    request.set_run(id_);
    request.mutable_subjects()->Add(selectors_.begin(), selectors_.end());
    ASSIGN_OR_RETURN(const auto accepted, client.connection().Accept(request));
    return client.Print(accepted,
                        absl::StrCat("The run is now the baseline of ", accepted.series(),
                                     " series of the schedule ", accepted.schedule(), "\n"));
  }

 private:
  std::string id_;
  std::vector<std::string> selectors_;
};

}  // namespace

std::unique_ptr<Command> MakeAcceptCommand() { return std::make_unique<AcceptCommand>(); }

}  // namespace gradgate
