#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/bundle/git.h"
#include "client/client.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/suite/suite.h"
#include "client/values.h"
#include "common/status_macros.h"
#include "report/history_report.h"

namespace gradgate {
namespace {

constexpr const char* kExample =
    "schedule add nightly --cron '0 2 * * *' --timezone Europe/Berlin nightly.yaml";

void AddNameArgument(Command& command, std::string& name) {
  command.Add({.names = "SCHEDULE", .target = &name, .help = "Its name", .required = true});
}

class ListSchedules : public Command {
 public:
  ListSchedules() : Command("list", "List schedules", "schedule list") {}

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    ASSIGN_OR_RETURN(const auto schedules, client.connection().EditSchedules({}));
    return client.Print(schedules, SchedulesText(schedules));
  }
};

class AddSchedule : public Command {
 public:
  AddSchedule() : Command("add", "Store a schedule", kExample) {
    AddNameArgument(*this, name_);
    Add({.names = "SUITE",
         .target = &suite_,
         .help = "A YAML file, stored as it is now; or its path in the repository",
         .required = true});
    Add({.names = "--cron",
         .target = &cron_,
         .help = "Minute, hour, day, month and weekday",
         .required = true});
    Add({"--timezone", &timezone_, "Such as Europe/Berlin (default: UTC)"});
    Add({"--repository", &repository_, "Fetched by the server at each firing", "URL"});
    Add({.names = "--ref",
         .target = &ref_,
         .help = "A branch, tag or commit (default: HEAD)",
         .needs = "--repository"});
    Add({"--replace", &replace_, "Change the schedule of this name, and keep its history"});
    AddLabelOption(*this, labels_, "Kept with each run");
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    v1::ScheduleRequest request;
    request.set_replace(replace_);
    v1::Schedule& schedule = *request.mutable_add();
    schedule.set_name(name_);
    schedule.set_cron(cron_);
    schedule.set_timezone(timezone_);
    schedule.set_repository(AbsoluteIfExists(repository_));
    schedule.set_ref(ref_);
    RETURN_IF_ERROR(SetSpec(client.session(), schedule));
    ASSIGN_OR_RETURN(const auto added, client.connection().EditSchedules(request));
    client.Print(added, SchedulesText(added));
    if (context.server.empty()) {
      std::cerr
          << "gradgate: it fires only while `gradgate server` and a worker run on this store\n";
    }
    return kExitOk;
  }

 private:
  absl::Status SetSpec(const Session& session, v1::Schedule& schedule) const {
    v1::RunSpec& spec = *schedule.mutable_spec();
    if (repository_.empty()) {
      ASSIGN_OR_RETURN(const Suite suite, ReadSuite(suite_, suite_));
      spec = suite.spec;
      RETURN_IF_ERROR(ParseLabels(labels_, "--label", *spec.mutable_labels()));
      return session.AttachFiles({suite.includes, suite.folder}, spec);
    }
    spec.set_suite(suite_);
    spec.mutable_options()->set_action(v1::ACTION_SUITE);
    RETURN_IF_ERROR(ParseLabels(labels_, "--label", *spec.mutable_labels()));
    return ValidateSource(schedule);
  }

  std::string name_, suite_, cron_, timezone_, repository_, ref_;
  bool replace_ = false;
  std::vector<std::string> labels_;
};

class TriggerSchedule : public Command {
 public:
  TriggerSchedule() : Command("trigger", "Fire a schedule now", "schedule trigger nightly") {
    AddNameArgument(*this, name_);
    AddDetachFlag(*this, detach_);
    AddExecutorOptions(*this, executors_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context, Printer::Content::kRun,
                                                 {.executors = executors_, .detach = detach_}));
    return client.Await(client.session().Trigger(name_));
  }

 private:
  std::string name_;
  bool detach_ = false;
  ExecutorOptions executors_;
};

class RemoveSchedule : public Command {
 public:
  RemoveSchedule() : Command("remove", "Remove a schedule", "schedule remove nightly") {
    AddNameArgument(*this, name_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Client client, Client::Open(context));
    v1::ScheduleRequest request;
    request.set_remove(name_);
    ASSIGN_OR_RETURN(const auto removed, client.connection().EditSchedules(request));
    return client.Print(removed, absl::StrCat("Removed ", name_, "; its runs and history stay\n"));
  }

 private:
  std::string name_;
};

class ScheduleCommand : public Command {
 public:
  ScheduleCommand() : Command("schedule", "Run suites by the clock", kExample) {
    AddSubcommand(std::make_unique<ListSchedules>());
    AddSubcommand(std::make_unique<AddSchedule>());
    AddSubcommand(std::make_unique<TriggerSchedule>());
    AddSubcommand(std::make_unique<RemoveSchedule>());
  }
};

}  // namespace

std::unique_ptr<Command> MakeScheduleCommand() { return std::make_unique<ScheduleCommand>(); }

}  // namespace gradgate
