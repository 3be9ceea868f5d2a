#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/commands/commands.h"
#include "common/status_macros.h"
#include "report/phrases.h"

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
    std::string text;
    if (accepted.series() > 0) {
      text = absl::StrCat("The run is now the baseline of ", accepted.series(),
                          " series of the schedule ", accepted.schedule(), "\n");
    }
    if (accepted.lost() > 0) {
      absl::StrAppend(&text, "The schedule ", accepted.schedule(), " no longer expects ",
                      CountText(accepted.lost(), "result"), "\n");
    }
    return client.Print(accepted, text);
  }

 private:
  std::string id_;
  std::vector<std::string> selectors_;
};

}  // namespace

std::unique_ptr<Command> MakeAcceptCommand() { return std::make_unique<AcceptCommand>(); }

}  // namespace gradgate
