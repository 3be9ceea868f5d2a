#include "client/session.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/bundle/git.h"
#include "client/home.h"
#include "client/local_worker.h"
#include "common/names.h"
#include "common/secrets.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "common/text.h"
#include "server/api/coordinator.h"
#include "server/queue/plan.h"

namespace gradgate {
namespace {

// Long enough for a worker that was started a moment ago to import PyTorch.
constexpr absl::Duration kWorkerWait = absl::Seconds(5);
// Long enough for a server to restart.
constexpr absl::Duration kServerWait = absl::Minutes(1);
constexpr absl::Duration kRetryPause = absl::Milliseconds(100);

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

}  // namespace

Session::Session(Options options, std::stop_token interrupt, Connection connection)
    : options_(std::move(options)),
      interrupt_(std::move(interrupt)),
      connection_(std::move(connection)) {}

Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

absl::StatusOr<Session> Session::Open(const std::string& server, Options options,
                                      std::stop_token interrupt) {
  const v1::RunSpec* upcoming = std::exchange(options.upcoming, nullptr);
  if (!server.empty()) {
    if (!options.executors.python.empty() || options.executors.slots != 0) {
      return absl::InvalidArgumentError("with a server, give --python and --slots to its workers");
    }
    ASSIGN_OR_RETURN(Connection connection, ConnectTo(server));
    return Session(std::move(options), std::move(interrupt), std::move(connection));
  }
  if (options.detach) {
    return absl::InvalidArgumentError("--detach needs --server: a local run ends with its command");
  }
  if (!options.request_id.empty()) return absl::InvalidArgumentError("--request-id needs --server");
  std::string pool = RandomId();
  std::unique_ptr<Worker> worker;
  if (upcoming != nullptr)
    worker = LaunchLocalWorker(*upcoming, pool, options.executors, interrupt);
  ASSIGN_OR_RETURN(const std::string store, options.store.empty() ? DefaultStore() : options.store);
  ASSIGN_OR_RETURN(auto coordinator, Coordinator::Start({.store = store, .token = RandomId()}));
  Session session(std::move(options), std::move(interrupt), coordinator->Connect());
  session.coordinator_ = std::move(coordinator);
  session.worker_ = std::move(worker);
  session.claim_ = std::make_unique<PoolClaim>(pool);
  session.pool_ = std::move(pool);
  return session;
}

absl::Status Session::AttachFiles(FileSources sources, v1::RunSpec& spec) const {
  if (spec.options().action() != v1::ACTION_LIST)
    AddGitLabels(sources.folder, *spec.mutable_labels());
  sources.python = options_.executors.python;
  absl::StatusOr<v1::Bundle> bundle = UploadFiles(spec, sources, connection_);
  // The interpreter could not list the imports. If it cannot run an executor either, the executor's
  // message says better what is wrong with it.
  if (absl::IsFailedPrecondition(bundle.status()) && worker_) {
    RETURN_IF_ERROR(worker_->AwaitDescription().status());
  }
  ASSIGN_OR_RETURN(*spec.mutable_bundle(), std::move(bundle));
  return absl::OkStatus();
}

absl::StatusOr<v1::Run> Session::Submit(v1::RunSpec spec) {
  RETURN_IF_ERROR(Validate(spec));
  RETURN_IF_ERROR(FindWorker(spec));
  v1::SubmitRunRequest request;
  *request.mutable_spec() = std::move(spec);
  // With an id, a retry after a lost answer cannot make a second run.
  request.set_request_id(options_.request_id.empty() ? RandomId() : Tail(options_.request_id));
  submitted_ = true;
  for (const absl::Time deadline = absl::Now() + kServerWait;; absl::SleepFor(kRetryPause)) {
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
  spec.set_pool(pool_);
  return coordinator_ ? ConnectLocalWorker(spec) : AwaitRemoteWorkers(spec);
}

absl::Status Session::ConnectLocalWorker(const v1::RunSpec& spec) {
  if (!worker_) worker_ = LaunchLocalWorker(spec, pool_, options_.executors, interrupt_);
  const absl::Status connected = worker_->Connect(connection_);
  if (interrupt_.stop_requested()) return absl::CancelledError("interrupted");
  RETURN_IF_ERROR(connected);
  const v1::Worker& worker = *worker_->AwaitDescription();
  if (!Suits(worker.labels(), worker.torch_build(), spec.worker_labels())) {
    return absl::UnavailableError(
        absl::StrCat("the run wants torch=", spec.worker_labels().at("torch"),
                     ", and this PyTorch is ", worker.torch_build(), "; see --python"));
  }
  return CheckOffered(spec, {worker.devices().begin(), worker.devices().end()},
                      "this machine's PyTorch has");
}

absl::Status Session::AwaitRemoteWorkers(const v1::RunSpec& spec) const {
  const absl::Time deadline = absl::Now() + kWorkerWait;
  while (true) {
    ASSIGN_OR_RETURN(const auto listed,
                     connection_.ListWorkers(v1::ListWorkersRequest(), interrupt_));
    if (options_.detach) return absl::OkStatus();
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
  absl::Time last_progress = absl::Now();
  while (!interrupt_.stop_requested()) {
    // The coordinator is in this process, so the error is its store's, as when the disk is full.
    if (worker_) RETURN_IF_ERROR(worker_->LastingFailure());
    const absl::StatusOr<bool> complete = NextPage(id, 1, interrupt_, run);
    if (complete.ok()) {
      last_heard = absl::Now();
      progress(run);
      if (*complete) return run;
      // A comparison of stored runs does not wait long for a worker to confirm its changes.
      const bool stuck = submitted_ && !run.spec().results_of().empty() && !run.message().empty();
      if (!stuck) last_progress = last_heard;
      if (last_heard - last_progress > kWorkerWait) break;
    } else if (!interrupt_.stop_requested()) {
      if (!absl::IsUnavailable(complete.status()) || absl::Now() - last_heard > kServerWait) {
        return complete.status();
      }
      run.set_message("waiting for the server");
      progress(run);
      absl::SleepFor(kRetryPause);
    }
  }
  // Cancel a run that this session submitted, but not one that it only watches.
  if (submitted_) RETURN_IF_ERROR(Cancel(id).status());
  return Read(id);
}

absl::StatusOr<v1::Run> Session::Cancel(const std::string& id) const {
  v1::CancelRunRequest request;
  request.set_run(id);
  return connection_.CancelRun(request);
}

}  // namespace gradgate
