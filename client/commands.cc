#include "client/commands.h"

#include <fstream>
#include <iostream>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/bundler.h"
#include "client/exit_status.h"
#include "client/printer.h"
#include "client/request.h"
#include "client/session.h"
#include "client/text_report.h"
#include "proto/names.h"
#include "proto/selector.h"
#include "proto/text.h"

namespace gradgate {
namespace {

using Stub = Connection::Stub;

struct Command {
  absl::StatusOr<int> Check() { return Submit(v1::ACTION_CHECK); }
  absl::StatusOr<int> Bench() { return Submit(v1::ACTION_BENCH); }

  absl::StatusOr<int> List() {
    ASSIGN_OR_RETURN(v1::Run run, Start(v1::ACTION_LIST));
    ASSIGN_OR_RETURN(run, Follow(run.id()));
    std::string text;
    for (const v1::Subject& subject : run.subjects()) {
      if (!arguments.list_cases) {
        absl::StrAppend(&text, subject.name(), "\n");
        continue;
      }
      for (const std::string& name : subject.cases()) {
        absl::StrAppend(&text, Selector::Exactly(subject.name(), name), "\n");
      }
    }
    printer.Print(run, Printable(text));
    return ExitStatus(run);
  }

  absl::StatusOr<int> Show() { return Report(session.Read(arguments.id)); }
  absl::StatusOr<int> Watch() { return Report(Follow(arguments.id)); }

  absl::StatusOr<int> Cancel() {
    ASSIGN_OR_RETURN(const v1::Run run, session.Cancel(arguments.id));
    printer.Print(run, SummaryText(run));
    return kExitOk;
  }

  absl::StatusOr<int> Runs() {
    v1::ListRunsRequest request;
    request.set_limit(arguments.limit);
    ASSIGN_OR_RETURN(const auto runs, session.connection().Call(&Stub::ListRuns, request));
    printer.Print(runs, RunsText(runs));
    return kExitOk;
  }

  absl::StatusOr<int> Workers() {
    ASSIGN_OR_RETURN(const auto workers,
                     session.connection().Call(&Stub::ListWorkers, v1::ListWorkersRequest()));
    printer.Print(workers, WorkersText(workers));
    return kExitOk;
  }

  absl::StatusOr<int> Replay() {
    const size_t dash = arguments.id.find('-');
    int position = 0;
    if (dash == std::string::npos || !absl::SimpleAtoi(arguments.id.substr(dash + 1), &position)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", arguments.id, "' is no result's id, which looks like 7f3a9c21-4"));
    }
    ASSIGN_OR_RETURN(v1::Run run, session.Read(arguments.id.substr(0, dash)));
    if (position < 1 || position > run.results_size()) {
      return absl::NotFoundError(absl::StrCat("run ", run.id(), " has no result ", position));
    }
    v1::RunSpec spec = ReplayOf(run.spec(), run.results(position - 1));
    spec.mutable_options()->set_save_tensors(!arguments.save.empty());
    ASSIGN_OR_RETURN(run, session.Submit(spec));
    ASSIGN_OR_RETURN(run, Follow(run.id()));
    const absl::Status saved = arguments.save.empty() ? absl::OkStatus() : SaveTensors(run);
    printer.Finish(run);
    RETURN_IF_ERROR(saved);
    return ExitStatus(run);
  }

  // Moves them out of the run, whose report has no use for them.
  absl::Status SaveTensors(v1::Run& run) const {
    if (run.results().empty() || run.results(0).tensors().empty()) {
      std::cerr << "gradgate: the result has no tensors to save\n";
      return absl::OkStatus();
    }
    std::ofstream file(arguments.save, std::ios::binary);
    file << std::exchange(*run.mutable_results(0)->mutable_tensors(), {}) << std::flush;
    if (file) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", arguments.save));
  }

  absl::StatusOr<v1::Run> Start(v1::Action action) {
    ASSIGN_OR_RETURN(v1::RunSpec spec, SpecFrom(arguments, action));
    ASSIGN_OR_RETURN(*spec.mutable_bundle(),
                     UploadFiles(spec, arguments.includes, session.connection()));
    return session.Submit(spec);
  }

  absl::StatusOr<int> Submit(v1::Action action) {
    ASSIGN_OR_RETURN(const v1::Run run, Start(action));
    if (!arguments.detach) return Report(Follow(run.id()));
    printer.Print(run, run.id() + "\n");
    return kExitOk;
  }

  absl::StatusOr<v1::Run> Follow(const std::string& id) {
    const absl::Cleanup erase_bar = [&] { printer.EraseBar(); };
    ASSIGN_OR_RETURN(v1::Run run,
                     session.Follow(id, [&](const v1::Run& so_far) { printer.Progress(so_far); }));
    if (run.state() == v1::STATE_REFUSED) return absl::InvalidArgumentError(run.message());
    return run;
  }

  absl::StatusOr<int> Report(const absl::StatusOr<v1::Run>& run) {
    RETURN_IF_ERROR(run.status());
    printer.Finish(*run);
    return ExitStatus(*run);
  }

  const Arguments& arguments;
  Printer printer;
  Session session;
};

}  // namespace

absl::StatusOr<int> RunClientCommand(const Arguments& arguments, const std::stop_token& interrupt) {
  static const std::map<std::string, absl::StatusOr<int> (Command::*)()> kCommands = {
      {"check", &Command::Check},     {"bench", &Command::Bench},   {"list", &Command::List},
      {"show", &Command::Show},       {"watch", &Command::Watch},   {"runs", &Command::Runs},
      {"workers", &Command::Workers}, {"cancel", &Command::Cancel}, {"replay", &Command::Replay}};
  ASSIGN_OR_RETURN(Printer printer, Printer::For(arguments));
  ASSIGN_OR_RETURN(Session session, Session::Open(arguments, interrupt));
  Command command{arguments, std::move(printer), std::move(session)};
  return (command.*kCommands.at(arguments.command))();
}

}  // namespace gradgate
