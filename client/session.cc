#include "client/session.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/git.h"
#include "client/home.h"
#include "client/request.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "common/text.h"
#include "server/queue/plan.h"

namespace gradgate {
namespace {

// Long enough for a worker that was started a moment ago to import PyTorch.
constexpr absl::Duration kWorkerPatience = absl::Seconds(5);
constexpr absl::Duration kServerPatience = absl::Minutes(1);
constexpr absl::Duration kRetryPause = absl::Milliseconds(100);
// Each slot loads PyTorch, which beyond this costs a usual command more than it saves.
constexpr int kMaxDefaultLocalSlots = 8;

absl::Status CheckOffered(const v1::RunSpec& spec, const std::set<std::string>& offered,
                          const char* who) {
  // A comparison of stored runs may need no worker at all.
  if (!spec.results_of().empty()) return absl::OkStatus();
  if (offered.empty()) {
    const std::string labels = LabelsText(spec.worker_labels());
    return absl::UnavailableError(absl::StrCat("the server has no worker",
                                               labels.empty() ? "" : " with ", labels,
                                               "; start one with `gradgate worker`"));
  }
  for (int step = 0; step < StepCount(spec); ++step) {
    for (const std::string& device : StepOf(spec, step).devices()) {
      if (offered.contains(device)) continue;
      return absl::UnavailableError(absl::StrCat("no worker offers ", device, ": ", who, " only ",
                                                 absl::StrJoin(offered, ", ")));
    }
  }
  return absl::OkStatus();
}

bool NeedsPython(const v1::RunSpec& step) {
  return std::ranges::count(step.selectors(), Selector::Kind::kPython, Selector::KindOf) > 0 ||
         Selector::KindOf(step.against()) == Selector::Kind::kPython ||
         !step.against_python().empty();
}

}  // namespace

Session::Session(Arguments arguments, std::stop_token interrupt,
                 std::unique_ptr<Coordinator> coordinator, Connection connection)
    : arguments_(std::move(arguments)),
      interrupt_(std::move(interrupt)),
      coordinator_(std::move(coordinator)),
      connection_(std::move(connection)) {}

absl::StatusOr<Session> Session::Open(const Arguments& arguments, std::stop_token interrupt) {
  if (!arguments.server.empty()) {
    if (!arguments.python.empty() || arguments.slots != 0) {
      return absl::InvalidArgumentError("with a server, give --python and --slots to its workers");
    }
    ASSIGN_OR_RETURN(Connection connection, ConnectTo(arguments.server));
    return Session(arguments, std::move(interrupt), nullptr, std::move(connection));
  }
  if (arguments.detach) {
    return absl::InvalidArgumentError("--detach needs --server: a local run ends with its command");
  }
  if (!arguments.fleet.request_id.empty()) {
    return absl::InvalidArgumentError("--request-id needs --server");
  }
  ASSIGN_OR_RETURN(const std::string store,
                   arguments.fleet.store.empty() ? DefaultStore() : arguments.fleet.store);
  ASSIGN_OR_RETURN(auto coordinator, Coordinator::Start({.store = store, .token = RandomId()}));
  Connection connection = coordinator->Connect();
  return Session(arguments, std::move(interrupt), std::move(coordinator), std::move(connection));
}

absl::StatusOr<v1::Run> Session::Submit(v1::RunSpec spec) {
  ASSIGN_OR_RETURN(const auto wanted, ParsePairs(arguments_.fleet.worker_labels, "--worker"));
  for (const auto& [key, value] : wanted) (*spec.mutable_worker_labels())[Tail(key)] = Tail(value);
  RETURN_IF_ERROR(Validate(spec));
  RETURN_IF_ERROR(FindWorker(spec));
  v1::SubmitRunRequest request;
  *request.mutable_spec() = std::move(spec);
  const std::string& given = arguments_.fleet.request_id;
  request.set_request_id(given.empty() ? RandomId() : Tail(given));
  submitted_ = true;
  // The server has just answered. If it fails now, the id keeps a second try from making two runs.
  for (const absl::Time deadline = absl::Now() + kServerPatience;; absl::SleepFor(kRetryPause)) {
    auto run = connection_.SubmitRun(request);
    if (!absl::IsUnavailable(run.status()) || coordinator_ || interrupt_.stop_requested() ||
        absl::Now() > deadline) {
      return run;
    }
  }
}

absl::StatusOr<v1::Run> Session::Trigger(const std::string& name) {
  const auto stored = [&]() -> absl::StatusOr<v1::Schedule> {
    ASSIGN_OR_RETURN(const auto all, connection_.EditSchedules(v1::ScheduleRequest(), interrupt_));
    std::vector<std::string> names;
    for (const v1::Schedule& schedule : all.schedules()) {
      if (schedule.name() == name) return schedule;
      names.push_back(schedule.name());
    }
    return UnknownName("schedule", name, names);
  };
  ASSIGN_OR_RETURN(v1::Schedule schedule, stored());
  RETURN_IF_ERROR(FindWorker(*schedule.mutable_spec()));
  v1::ScheduleRequest request;
  request.set_trigger(name);
  request.set_pool(schedule.spec().pool());
  ASSIGN_OR_RETURN(const auto before, connection_.EditSchedules(request));
  if (coordinator_) coordinator_->FireSchedules(request.pool(), CheckOut);
  submitted_ = true;
  while (true) {
    absl::SleepFor(kRetryPause);
    if (interrupt_.stop_requested())
      return absl::CancelledError("interrupted; the schedule may still fire");
    ASSIGN_OR_RETURN(schedule, stored());
    if (schedule.last_run().id() != before.schedules(0).last_run().id()) return schedule.last_run();
  }
}

absl::Status Session::FindWorker(v1::RunSpec& spec) {
  spec.clear_pool();
  if (coordinator_) return StartLocalWorker(spec);
  return AwaitWorkers(spec);
}

absl::Status Session::StartLocalWorker(v1::RunSpec& spec) {
  spec.set_pool(RandomId());
  Worker::Options options{.commands = ExecutorCommands::Find(arguments_.python),
                          .slots = arguments_.slots,
                          .labels = {spec.worker_labels().begin(), spec.worker_labels().end()},
                          .pool = spec.pool()};
  // It takes on whatever labels the run wants, but cannot take on another PyTorch.
  options.labels.erase("torch");
  if (options.slots == 0) {
    const bool checking =
        spec.options().action() == v1::ACTION_CHECK || spec.options().action() == v1::ACTION_SUITE;
    options.slots = checking ? std::min(UsableCores(), kMaxDefaultLocalSlots) : 1;
  }
  // An interpreter that has to start anyway can run the rest too. A suite's subjects each keep
  // their own kind of executor, as they would in a fleet.
  if (NeedsPython(spec)) {
    options.commands.native = options.commands.python;
  }
  ASSIGN_OR_RETURN(worker_, Worker::Start(connection_, options, interrupt_));
  const std::string& build = worker_->description().torch_build();
  if (!Suits(worker_->description().labels(), build, spec.worker_labels())) {
    return absl::UnavailableError(
        absl::StrCat("the run wants torch=", spec.worker_labels().at("torch"),
                     ", and this PyTorch is ", build, "; see --python"));
  }
  const auto& devices = worker_->description().devices();
  return CheckOffered(spec, {devices.begin(), devices.end()}, "this machine's PyTorch has");
}

absl::Status Session::AwaitWorkers(const v1::RunSpec& spec) const {
  const absl::Time deadline = absl::Now() + kWorkerPatience;
  while (true) {
    ASSIGN_OR_RETURN(const auto listed,
                     connection_.ListWorkers(v1::ListWorkersRequest(), interrupt_));
    if (arguments_.detach) return absl::OkStatus();
    std::set<std::string> offered;
    for (const v1::Worker& worker : listed.workers()) {
      if (!Suits(worker.labels(), worker.torch_build(), spec.worker_labels())) continue;
      offered.insert(worker.devices().begin(), worker.devices().end());
    }
    absl::Status status = CheckOffered(spec, offered, "the server's workers have");
    if (status.ok() || absl::Now() > deadline) return status;
    absl::SleepFor(kRetryPause);
  }
}

absl::StatusOr<bool> Session::NextPage(const std::string& id, double wait_seconds,
                                       const std::stop_token& stop, v1::Run& run) const {
  v1::WatchRunRequest request;
  request.set_run(run.id().empty() ? id : run.id());
  request.set_cursor(run.results_size());
  request.set_wait_seconds(wait_seconds);
  ASSIGN_OR_RETURN(v1::WatchRunResponse page, connection_.WatchRun(request, stop));
  v1::Run& latest = *page.mutable_run();
  if (!latest.has_spec()) latest.mutable_spec()->Swap(run.mutable_spec());
  latest.mutable_results()->Swap(run.mutable_results());
  for (v1::Result& result : *run.mutable_results()) *latest.add_results() = std::move(result);
  latest.mutable_comparisons()->Swap(run.mutable_comparisons());
  latest.mutable_comparisons()->MergeFrom(run.comparisons());
  latest.mutable_verdict_changes()->Swap(run.mutable_verdict_changes());
  latest.mutable_verdict_changes()->MergeFrom(run.verdict_changes());
  run = std::move(latest);
  return page.complete();
}

absl::StatusOr<v1::Run> Session::Read(const std::string& id) const {
  v1::Run run;
  while (true) {
    const int before = run.results_size();
    ASSIGN_OR_RETURN(const bool complete, NextPage(id, 0, {}, run));
    if (complete || run.results_size() == before) return run;
  }
}

absl::StatusOr<v1::Run> Session::Follow(const std::string& id, const Progress& progress) const {
  v1::Run run;
  absl::Time last_heard = submitted_ ? absl::Now() : absl::InfinitePast();
  absl::Time last_moving = absl::Now();
  while (!interrupt_.stop_requested()) {
    const absl::StatusOr<bool> complete = NextPage(id, 1, interrupt_, run);
    if (complete.ok()) {
      last_heard = absl::Now();
      progress(run);
      if (*complete) return run;
      // A comparison of stored runs does not wait for a worker to come and confirm it.
      const bool stuck = submitted_ && !run.spec().results_of().empty() && !run.message().empty();
      if (!stuck) last_moving = last_heard;
      if (last_heard - last_moving > kWorkerPatience) break;
    } else if (!interrupt_.stop_requested()) {
      if (!absl::IsUnavailable(complete.status()) || absl::Now() - last_heard > kServerPatience) {
        return complete.status();
      }
      run.set_message("waiting for the server");
      progress(run);
      absl::SleepFor(kRetryPause);
    }
  }
  // Whoever submitted a run takes it down with them. Whoever only watches leaves it running.
  if (submitted_) RETURN_IF_ERROR(Cancel(id).status());
  return Read(id);
}

absl::StatusOr<v1::Run> Session::Cancel(const std::string& id) const {
  v1::CancelRunRequest request;
  request.set_run(id);
  return connection_.CancelRun(request);
}

}  // namespace gradgate
