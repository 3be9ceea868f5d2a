#include "client/client.h"
#include "client/commands/commands.h"
#include "client/values.h"
#include "common/status_macros.h"
#include "report/history_report.h"

namespace gradgate {
namespace {

// With more series than this, only the runs at which each one changed are printed.
constexpr int kFewSeries = 6;

class HistoryCommand : public Command {
 public:
  HistoryCommand()
      : Command("history", "Show stored timings, and the runs at which they changed",
                "history nn.LSTM --schedule nightly --phase forward") {
    Add({"SUBJECT", &selectors_, "As for check (default: all)"});
    AddList("--dtype", dtypes_, "Only these");
    AddList("--device", devices_, "Only these");
    AddList("--phase", phases_, "Only these");
    Add({"--schedule", &schedule_, "Only this schedule's runs", "SCHEDULE"});
    AddLabelOption(*this, labels_, "Only runs with this label");
    Add({.names = "--limit",
         .target = &limit_,
         .help = "The latest runs of each series (default: 100)",
         .positive = true});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    v1::HistoryRequest request;
    request.mutable_subjects()->Add(selectors_.begin(), selectors_.end());
    RETURN_IF_ERROR(ParseAll<v1::Dtype>(dtypes_, *request.mutable_dtypes()));
    RETURN_IF_ERROR(ParseAll<v1::Phase>(phases_, *request.mutable_phases()));
    RETURN_IF_ERROR(ParseDevices(devices_, *request.mutable_devices()));
    RETURN_IF_ERROR(ParseLabels(labels_, "--label", *request.mutable_labels()));
    request.set_schedule(schedule_);
    request.set_limit(limit_);
    ASSIGN_OR_RETURN(const auto history, client.connection().GetHistory(request));
    if (history.series().empty()) return absl::NotFoundError("no stored timing matches");
    return client.Print(
        history, HistoryText(history, context.verbose || history.series_size() <= kFewSeries));
  }

 private:
  std::vector<std::string> selectors_, dtypes_, devices_, phases_, labels_;
  std::string schedule_;
  int limit_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeHistoryCommand() { return std::make_unique<HistoryCommand>(); }

}  // namespace gradgate
