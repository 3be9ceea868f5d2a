#include "worker/job_runner.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "proto/limits.h"
#include "proto/selector.h"
#include "proto/status_macros.h"
#include "proto/verdicts.h"

namespace gradgate {
namespace {

// A file may compile its extension when it is imported.
constexpr absl::Duration kDefaultLoadTimeout = absl::Minutes(10);

absl::Duration Timeout(const v1::Options& options, bool loading) {
  if (options.timeout_seconds() > 0) return absl::Seconds(options.timeout_seconds());
  return loading ? kDefaultLoadTimeout : absl::Seconds(kDefaultTimeoutSeconds);
}

// Joins what overlapping selectors match, in the order first seen.
class SubjectList {
 public:
  explicit SubjectList(v1::JobOutcome& outcome) : outcome_(outcome) {}

  void Add(const v1::Subject& found) {
    v1::Subject*& subject = by_name_[found.name()];
    if (subject == nullptr) {
      subject = outcome_.add_subjects();
      *subject = found;
      subject->clear_cases();
    }
    for (const std::string& name : found.cases()) {
      if (cases_.emplace(subject, name).second) subject->add_cases(name);
    }
  }

 private:
  v1::JobOutcome& outcome_;
  std::map<std::string, v1::Subject*> by_name_;
  std::set<std::pair<v1::Subject*, std::string>> cases_;
};

}  // namespace

JobRunner::JobRunner(Options options, Supervisor::Pulse pulse, Workspace::Fetch fetch)
    : options_(std::move(options)), pulse_(std::move(pulse)), fetch_(std::move(fetch)) {}

absl::StatusOr<v1::ExecutorReply::Ready> JobRunner::Warm() {
  const Supervisor::Answer answer = ExecutorFor("").supervisor.Warm(pulse_);
  if (const auto* failure = std::get_if<v1::Result>(&answer)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the executor did not start: ", failure->message(), "\n", failure->output()));
  }
  return std::get<v1::ExecutorReply>(answer).ready();
}

void JobRunner::Adopt(v1::RunSpec spec) {
  for (auto& [command, executor] : executors_) {
    if (std::exchange(executor.holds_users_code, false)) executor.supervisor.Retire();
    executor.set_up = false;
    executor.loaded_files.clear();
  }
  workspace_.reset();
  spec_ = std::move(spec);
}

void JobRunner::Refresh() {
  if (!workspace_) return;
  Adopt(spec_);
  for (auto& [command, executor] : executors_) executor.supervisor.Warm(pulse_);
}

std::optional<v1::JobOutcome> JobRunner::Run(const v1::Job& job) {
  v1::JobOutcome outcome;
  if (job.subject().empty()) outcome = RunDiscovery();
  for (const std::string& name : job.cases()) RunCase(job, name, outcome);
  if (!pulse_()) return std::nullopt;
  return outcome;
}

JobRunner::Executor& JobRunner::ExecutorFor(const std::string& subject) {
  const bool python = Selector::KindOf(subject) == Selector::Kind::kPython;
  const auto& command = python ? options_.commands.python : options_.commands.native;
  if (const auto found = executors_.find(command); found != executors_.end()) return found->second;
  return executors_.emplace(command, Executor{Supervisor(command, options_.threads)}).first->second;
}

absl::Status JobRunner::SetUp(v1::ExecutorRequest::Setup& setup) {
  *setup.mutable_options() = spec_.options();
  setup.set_slot(options_.slot);
  const v1::Bundle& bundle = spec_.bundle();
  if (bundle.files().empty()) return absl::OkStatus();
  if (!workspace_) {
    ASSIGN_OR_RETURN(workspace_, Workspace::Create(bundle, options_.use_origin, fetch_));
  }
  setup.set_working_folder(workspace_->folder() / bundle.working_folder());
  for (const auto& [name, path] : bundle.named()) {
    (*setup.mutable_files())[name] = workspace_->folder() / path;
  }
  return absl::OkStatus();
}

Supervisor::Answer JobRunner::Ask(Executor& executor, v1::ExecutorRequest request) {
  if (!executor.supervisor.warm()) {
    executor.set_up = false;
    executor.loaded_files.clear();
    Supervisor::Answer started = executor.supervisor.Warm(pulse_);
    if (std::holds_alternative<v1::Result>(started)) return started;
  }
  if (!executor.set_up) {
    const absl::Status status = SetUp(*request.mutable_setup());
    if (!status.ok()) return ResultOf({}, v1::VERDICT_ERROR, status.message());
    executor.set_up = true;
    executor.holds_users_code = workspace_ != nullptr;
  }
  return executor.supervisor.Ask(request, Timeout(spec_.options(), request.has_discover()), pulse_);
}

Supervisor::Answer JobRunner::Discover(const std::string& selector) {
  v1::ExecutorRequest request;
  request.set_discover(selector);
  return Ask(ExecutorFor(selector), request);
}

Supervisor::Answer JobRunner::Perform(const v1::Task& task) {
  Executor& executor = ExecutorFor(task.subject());
  // Import the file first, so that the case's own time limit does not pay for it.
  const std::string file = Selector::Parse(task.subject()).value_or(Selector()).file;
  if (!file.empty() && !(executor.supervisor.warm() && executor.loaded_files.contains(file))) {
    Supervisor::Answer loaded = Discover(task.subject());
    if (std::holds_alternative<v1::Result>(loaded)) return loaded;
    executor.loaded_files.insert(file);
  }
  v1::ExecutorRequest request;
  *request.mutable_task() = task;
  return Ask(executor, request);
}

v1::JobOutcome JobRunner::RunDiscovery() {
  v1::JobOutcome outcome;
  SubjectList subjects(outcome);
  for (const std::string& selector : spec_.selectors()) {
    if (!pulse_()) break;
    Supervisor::Answer answer = Discover(selector);
    if (auto* failure = std::get_if<v1::Result>(&answer)) {
      failure->set_subject(selector);
      *outcome.add_results() = *failure;
      continue;
    }
    const v1::JobOutcome& found = std::get<v1::ExecutorReply>(answer).outcome();
    if (!found.refusal().empty()) return found;
    outcome.mutable_results()->MergeFrom(found.results());
    for (const v1::Subject& subject : found.subjects()) subjects.Add(subject);
  }
  return outcome;
}

void JobRunner::RunCase(const v1::Job& job, const std::string& name, v1::JobOutcome& outcome) {
  std::set<int> modes(spec_.modes().begin(), spec_.modes().end());
  if (modes.empty()) {
    modes = {v1::MODE_TRAIN};
    if (spec_.options().action() == v1::ACTION_CHECK) modes.insert(v1::MODE_EVAL);
  }
  for (const int mode : modes) {
    if (!pulse_()) return;
    const v1::Task task = TaskOf(job, name, static_cast<v1::Mode>(mode));
    const absl::Time start = absl::Now();
    Supervisor::Answer answer = Perform(task);
    if (const auto* failure = std::get_if<v1::Result>(&answer)) {
      v1::Result& result = *outcome.add_results() = ResultOf(task, failure->verdict(), "");
      result.MergeFrom(*failure);
      result.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
      result.set_torch_build(ExecutorFor(task.subject()).supervisor.torch_build());
      // Another mode would most likely take as long to say the same.
      if (spec_.modes().empty()) return;
      continue;
    }
    const auto& reply = std::get<v1::ExecutorReply>(answer);
    outcome.mutable_results()->MergeFrom(reply.outcome().results());
    if (reply.modeless() && spec_.modes().empty()) return;
  }
}

}  // namespace gradgate
