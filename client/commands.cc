#include "client/commands.h"

#include <fstream>
#include <iostream>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/bundler.h"
#include "client/exit_status.h"
#include "client/git.h"
#include "client/keeping.h"
#include "client/printer.h"
#include "client/request.h"
#include "client/session.h"
#include "client/suite.h"
#include "client/values.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/text.h"
#include "report/history_report.h"
#include "report/text_report.h"

namespace gradgate {
namespace {

// With more series than this, `history` prints only the runs at which each changed.
constexpr int kFewSeries = 6;

struct Command {
  absl::StatusOr<int> Check() { return Await(Start(v1::ACTION_CHECK)); }
  absl::StatusOr<int> Bench() { return Await(Start(v1::ACTION_BENCH)); }

  absl::StatusOr<int> RunSuite() {
    ASSIGN_OR_RETURN(v1::RunSpec spec, LoadSuite());
    spec.set_baseline(arguments.baseline);
    return Await(session.Submit(spec));
  }

  absl::StatusOr<int> Compare() {
    ASSIGN_OR_RETURN(const v1::Run later, session.Read(arguments.id));
    v1::RunSpec spec = later.spec();
    spec.set_baseline(arguments.baseline);
    spec.set_results_of(later.id());
    return Await(session.Submit(spec));
  }

  absl::StatusOr<int> History() {
    v1::HistoryRequest request;
    request.mutable_subjects()->Add(arguments.selectors.begin(), arguments.selectors.end());
    RETURN_IF_ERROR(ParseAll<v1::Dtype>(arguments.dtypes, *request.mutable_dtypes()));
    RETURN_IF_ERROR(ParseAll<v1::Phase>(arguments.phases, *request.mutable_phases()));
    RETURN_IF_ERROR(ParseDevices(arguments.devices, *request.mutable_devices()));
    RETURN_IF_ERROR(AddLabels(arguments.labels, *request.mutable_labels()));
    request.set_schedule(arguments.schedule);
    request.set_limit(arguments.limit);
    ASSIGN_OR_RETURN(const auto history, session.connection().GetHistory(request));
    if (history.series().empty()) return absl::NotFoundError("no stored timing matches");
    printer.Print(history,
                  HistoryText(history, arguments.verbose || history.series_size() <= kFewSeries));
    return kExitOk;
  }

  absl::StatusOr<int> Accept() {
    v1::AcceptRequest request;
    request.set_run(arguments.id);
    request.mutable_subjects()->Add(arguments.selectors.begin(), arguments.selectors.end());
    ASSIGN_OR_RETURN(const auto accepted, session.connection().Accept(request));
    printer.Print(accepted, absl::StrCat("The run is now the baseline of ", accepted.series(),
                                         " series of the schedule ", accepted.schedule(), "\n"));
    return kExitOk;
  }

  absl::StatusOr<int> Mute() {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(arguments.mute_for, "--for"));
    return SetMutes(seconds);
  }
  absl::StatusOr<int> Unmute() { return SetMutes(0); }

  absl::StatusOr<int> AddSchedule() {
    v1::ScheduleRequest request;
    request.set_replace(arguments.replace);
    v1::Schedule& schedule = *request.mutable_add();
    schedule.set_name(arguments.schedule);
    schedule.set_cron(arguments.cron);
    schedule.set_timezone(arguments.timezone);
    schedule.set_repository(PathForLater(arguments.repository, true));
    schedule.set_ref(arguments.ref);
    v1::RunSpec& spec = *schedule.mutable_spec();
    if (arguments.repository.empty()) {
      ASSIGN_OR_RETURN(spec, LoadSuite());
    } else {
      spec.set_suite(arguments.suite);
      spec.mutable_options()->set_action(v1::ACTION_SUITE);
      RETURN_IF_ERROR(AddLabels(arguments.labels, *spec.mutable_labels()));
      RETURN_IF_ERROR(ValidateSource(schedule));
    }
    RETURN_IF_ERROR(EditSchedules(request).status());
    if (arguments.server.empty()) {
      std::cerr
          << "gradgate: it fires only while `gradgate server` and a worker run on this store\n";
    }
    return kExitOk;
  }

  absl::StatusOr<int> RemoveSchedule() {
    v1::ScheduleRequest request;
    request.set_remove(arguments.schedule);
    ASSIGN_OR_RETURN(const auto removed, session.connection().EditSchedules(request));
    printer.Print(removed,
                  absl::StrCat("Removed ", arguments.schedule, "; its runs and history stay\n"));
    return kExitOk;
  }

  absl::StatusOr<int> ListSchedules() { return EditSchedules({}); }
  absl::StatusOr<int> TriggerSchedule() { return Await(session.Trigger(arguments.schedule)); }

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
    ASSIGN_OR_RETURN(const auto runs, session.connection().ListRuns(request));
    printer.Print(runs, RunsText(runs));
    return kExitOk;
  }

  absl::StatusOr<int> Workers() {
    ASSIGN_OR_RETURN(const auto workers,
                     session.connection().ListWorkers(v1::ListWorkersRequest()));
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
    if (!spec.bundle().files().empty()) {
      std::cerr << "gradgate: this runs the files as they were in run " << run.id()
                << "; `gradgate check` or `bench` tries later edits\n";
    }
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

  absl::StatusOr<int> SetMutes(double seconds) {
    v1::MuteRequest request;
    request.set_seconds(seconds);
    request.set_reason(Tail(arguments.reason));
    v1::Mutes mutes;
    for (const std::string& subjects :
         arguments.selectors.empty() ? std::vector<std::string>(1) : arguments.selectors) {
      request.set_subjects(subjects);
      ASSIGN_OR_RETURN(mutes, session.connection().SetMute(request));
    }
    printer.Print(mutes, MutesText(mutes));
    return kExitOk;
  }

  absl::StatusOr<int> EditSchedules(const v1::ScheduleRequest& request) {
    ASSIGN_OR_RETURN(const auto schedules, session.connection().EditSchedules(request));
    printer.Print(schedules, SchedulesText(schedules));
    return kExitOk;
  }

  // Gives `spec` its labels and its files.
  absl::Status Pack(const FileSources& sources, v1::RunSpec& spec) const {
    RETURN_IF_ERROR(AddLabels(arguments.labels, *spec.mutable_labels()));
    if (spec.options().action() != v1::ACTION_LIST)
      AddGitLabels(sources.folder, *spec.mutable_labels());
    ASSIGN_OR_RETURN(*spec.mutable_bundle(), UploadFiles(spec, sources, session.connection()));
    return absl::OkStatus();
  }

  absl::StatusOr<v1::RunSpec> LoadSuite() const {
    ASSIGN_OR_RETURN(Suite suite, ReadSuite(arguments.suite, arguments.suite));
    RETURN_IF_ERROR(Pack({suite.includes, suite.folder}, suite.spec));
    return std::move(suite.spec);
  }

  absl::StatusOr<v1::Run> Start(v1::Action action) {
    ASSIGN_OR_RETURN(v1::RunSpec spec, SpecFrom(arguments, action));
    spec.set_baseline(arguments.baseline);
    RETURN_IF_ERROR(Pack({arguments.includes}, spec));
    return session.Submit(spec);
  }

  absl::StatusOr<int> Await(const absl::StatusOr<v1::Run>& run) {
    RETURN_IF_ERROR(run.status());
    if (!arguments.detach) return Report(Follow(run->id()));
    printer.Print(*run, run->id() + "\n");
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
  if (IsKeeping(arguments)) return RunKeeping(arguments, interrupt);
  struct Entry {
    absl::StatusOr<int> (Command::*run)();
    bool reports_a_run = false;
  };
  static const std::map<std::string, Entry> kCommands = {
      {"check", {&Command::Check, true}},
      {"bench", {&Command::Bench, true}},
      {"run", {&Command::RunSuite, true}},
      {"compare", {&Command::Compare, true}},
      {"show", {&Command::Show, true}},
      {"watch", {&Command::Watch, true}},
      {"replay", {&Command::Replay, true}},
      {"list", {&Command::List}},
      {"runs", {&Command::Runs}},
      {"workers", {&Command::Workers}},
      {"cancel", {&Command::Cancel}},
      {"history", {&Command::History}},
      {"accept", {&Command::Accept}},
      {"mute", {&Command::Mute}},
      {"unmute", {&Command::Unmute}},
      {"schedule add", {&Command::AddSchedule}},
      {"schedule list", {&Command::ListSchedules}},
      {"schedule remove", {&Command::RemoveSchedule}},
      {"schedule trigger", {&Command::TriggerSchedule, true}}};
  const Entry& entry = kCommands.at(arguments.command);
  ASSIGN_OR_RETURN(Printer printer, Printer::For(arguments, entry.reports_a_run));
  ASSIGN_OR_RETURN(Session session, Session::Open(arguments, interrupt));
  Command command{arguments, std::move(printer), std::move(session)};
  return (command.*entry.run)();
}

}  // namespace gradgate
