// `mute`, and `unmute`, which is the same call with a duration of zero.
#include "client/client.h"
#include "client/commands/commands.h"
#include "client/values.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "report/history_report.h"

namespace gradgate {
namespace {

// With no selectors, only prints the mutes that are in force.
absl::StatusOr<int> SetMutes(const Context& context, std::vector<std::string> selectors,
                             double seconds, const std::string& reason) {
  ASSIGN_OR_RETURN(Client client, Client::Open(context));
  v1::MuteRequest request;
  request.set_seconds(seconds);
  request.set_reason(Tail(reason));
  if (selectors.empty()) selectors.emplace_back();
  v1::Mutes mutes;
  for (const std::string& selector : selectors) {
    request.set_subjects(selector);
    ASSIGN_OR_RETURN(mutes, client.connection().SetMute(request));
  }
  return client.Print(mutes, MutesText(mutes));
}

class MuteCommand : public Command {
 public:
  MuteCommand()
      : Command("mute", "Keep a subject's timings out of the exit status for a while",
                "mute nn.LSTM --for 14d --reason 'cuDNN upgrade'") {
    Add({"SUBJECT", &selectors_, "As for check (default: list what is muted)"});
    Add({.names = "--for",
         .target = &duration_,
         .help = "How long",
         .value_name = "TIME",
         .show_default = true});
    Add({"--reason", &reason_, "Shown in the list"});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(duration_, "--for"));
    return SetMutes(context, selectors_, seconds, reason_);
  }

 private:
  std::vector<std::string> selectors_;
  std::string duration_ = "7d";
  std::string reason_;
};

class UnmuteCommand : public Command {
 public:
  UnmuteCommand() : Command("unmute", "Lift a mute", "unmute nn.LSTM") {
    Add({.names = "SUBJECT", .target = &selectors_, .help = "As it was muted", .required = true});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    return SetMutes(context, selectors_, 0, "");
  }

 private:
  std::vector<std::string> selectors_;
};

}  // namespace

std::unique_ptr<Command> MakeMuteCommand() { return std::make_unique<MuteCommand>(); }
std::unique_ptr<Command> MakeUnmuteCommand() { return std::make_unique<UnmuteCommand>(); }

}  // namespace gradgate
