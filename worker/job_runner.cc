#include "worker/job_runner.h"

#include <google/protobuf/util/message_differencer.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "common/verdicts.h"
#include "worker/benchmark.h"
#include "worker/device_lock.h"

namespace gradgate {
namespace {

using Host = Executors::Host;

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

Selector Parsed(const std::string& subject) {
  return Selector::Parse(subject).value_or(Selector());
}

// What `task` is to be timed against among `found`: the only subject or the one of the same name,
// and of that the only case, the one of the same name, or the default.
std::optional<v1::Task> Counterpart(v1::Task task, const v1::JobOutcome& found) {
  for (const v1::Subject& subject : found.subjects()) {
    if (found.subjects_size() > 1 &&
        Parsed(subject.name()).subject != Parsed(task.subject()).subject) {
      continue;
    }
    task.set_subject(subject.name());
    if (subject.cases_size() == 1) task.set_case_(subject.cases(0));
    if (std::ranges::count(subject.cases(), task.case_()) == 0) task.set_case_("default");
    if (std::ranges::count(subject.cases(), task.case_()) > 0) return task;
  }
  return std::nullopt;
}

// Files in two folders may each import a module of the same name, which one interpreter would load
// only once.
bool MayShareProcess(const std::string& a, const std::string& b) {
  const std::filesystem::path first = Parsed(a).file, second = Parsed(b).file;
  return first.empty() || second.empty() ||
         first.lexically_normal().parent_path() == second.lexically_normal().parent_path();
}

}  // namespace

JobRunner::JobRunner(Options options, Supervisor::Pulse pulse, Workspace::Fetch fetch)
    : options_(std::move(options)),
      pulse_(std::move(pulse)),
      fetch_(std::move(fetch)),
      own_(options_, pulse_, fetch_) {}

absl::StatusOr<v1::ExecutorReply::Ready> JobRunner::Warm() {
  // Loading PyTorch would disturb a timing as much as a check does.
  ASSIGN_OR_RETURN(const auto lock, DeviceLock::Acquire("", false, pulse_));
  const Supervisor::Answer answer = own_.supervisor(Host::kNative).Warm(pulse_);
  if (const auto* failure = std::get_if<v1::Result>(&answer)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the executor did not start: ", failure->message(), "\n", failure->output()));
  }
  return ready_ = std::get<v1::ExecutorReply>(answer).ready();
}

void JobRunner::Adopt(v1::RunSpec spec) {
  spec_ = std::move(spec);
  own_.Adopt(spec_.bundle());
  rival_.reset();
  step_ = -1;
}

void JobRunner::Refresh() {
  rival_.reset();
  if (!own_.holds_files()) return;
  if (const auto lock = DeviceLock::Acquire("", false, pulse_); lock.ok()) own_.Refresh();
}

const v1::RunSpec& JobRunner::step() const { return StepOf(spec_, step_); }

void JobRunner::EnterStep(int number) {
  if (std::exchange(step_, number) == number) return;
  own_.Configure(step().options());
  rival_.reset();
}

std::string JobRunner::GpuFor(const std::string& device) const {
  if (device != "cuda") return "";
  return ready_.gpus().empty() ? device : ready_.gpus(options_.slot % ready_.gpus_size());
}

std::optional<v1::JobOutcome> JobRunner::Run(const v1::Job& job) {
  EnterStep(job.step());
  v1::JobOutcome outcome;
  if (job.subject().empty()) outcome = RunDiscovery();
  for (const std::string& name : job.cases()) RunCase(job, name, outcome);
  if (!pulse_()) return std::nullopt;
  return outcome;
}

v1::JobOutcome JobRunner::RunDiscovery() {
  v1::JobOutcome outcome;
  const auto lock = DeviceLock::Acquire("", false, pulse_);
  if (!lock.ok()) {
    *outcome.add_results() = ResultOf({}, v1::VERDICT_ERROR, lock.status().message());
    return outcome;
  }
  SubjectList subjects(outcome);
  for (const std::string& selector : step().selectors()) {
    Supervisor::Answer answer = own_.Discover(Executors::HostOf(selector), selector);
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
  outcome.set_refusal(RefuseBaseline());
  return outcome;
}

std::string JobRunner::RefuseBaseline() {
  if (!step().against_python().empty()) {
    const auto started = Rival(spec_.bundle()).supervisor(Host::kPython).Warm(pulse_);
    const auto* failure = std::get_if<v1::Result>(&started);
    if (failure == nullptr) return "";
    return absl::StrCat("cannot use ", step().against_python(), ": ", failure->message(), "\n",
                        failure->output());
  }
  const std::string& against = step().against();
  if (against.empty()) return "";
  const bool together = std::ranges::all_of(
      step().selectors(), [&](const std::string& own) { return MayShareProcess(own, against); });
  const Supervisor::Answer answer =
      (together ? own_ : Rival(spec_.bundle())).Discover(Executors::HostOf(against), against);
  const auto* reply = std::get_if<v1::ExecutorReply>(&answer);
  return reply != nullptr ? reply->outcome().refusal() : "";
}

void JobRunner::RunCase(const v1::Job& job, const std::string& name, v1::JobOutcome& outcome) {
  const bool timing = step().options().action() == v1::ACTION_BENCH;
  const auto& chosen = job.modes().empty() ? step().modes() : job.modes();
  std::set<int> modes(chosen.begin(), chosen.end());
  if (modes.empty())
    modes = timing ? std::set<int>{v1::MODE_TRAIN} : std::set<int>{v1::MODE_TRAIN, v1::MODE_EVAL};
  for (const int mode : modes) {
    if (!pulse_()) return;
    const v1::Task task = TaskOf(job, name, static_cast<v1::Mode>(mode));
    v1::Result& result = *outcome.add_results();
    const auto lock = DeviceLock::Acquire(GpuFor(job.device()), timing, pulse_);
    if (!lock.ok()) {
      result = ResultOf(task, v1::VERDICT_ERROR, lock.status().message());
      return;
    }
    const absl::Time start = absl::Now();
    if (timing) result = Time(job, task);
    const bool go_on = timing || Check(task, result);
    if (timing || result.seconds() == 0) {
      result.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
    }
    if (!go_on && chosen.empty()) return;
  }
}

bool JobRunner::Check(const v1::Task& task, v1::Result& result) {
  const Host host = Executors::HostOf(task.subject());
  std::optional<v1::Result> failure = own_.Load(host, task.subject());
  if (!failure) {
    v1::ExecutorRequest request;
    *request.mutable_task() = task;
    Supervisor::Answer answer = own_.Ask(host, request, own_.timeout());
    if (const auto* reply = std::get_if<v1::ExecutorReply>(&answer)) {
      result = reply->outcome().results(0);
      return !reply->modeless();
    }
    failure = std::get<v1::Result>(std::move(answer));
  }
  result = ResultOf(task, failure->verdict(), "");
  result.MergeFrom(*failure);
  result.set_torch_build(own_.supervisor(host).torch_build());
  // Another mode would most likely take as long to say the same.
  return false;
}

v1::Result JobRunner::Time(const v1::Job& job, const v1::Task& task) {
  Contender subject{&own_, Executors::HostOf(task.subject()), task};
  // As between rounds in two processes, a rerun must not inherit the first timing's luck.
  if (job.has_suspect()) subject.supervisor().Retire();
  if (!step().against().empty()) return TimeAgainstSubject(job, subject);
  const std::string& python = step().against_python();
  if (python.empty() && !job.has_baseline_bundle()) return TimeAlone(subject, step().options());
  if (!python.empty()) subject.host = Host::kPython;
  Contender baseline = subject;
  baseline.executors = &Rival(python.empty() ? job.baseline_bundle() : spec_.bundle());
  return TimeInTurns(subject, baseline, python, step().options(), job.timings_in_run());
}

v1::Result JobRunner::TimeAgainstSubject(const v1::Job& job, Contender subject) {
  const std::string& against = step().against();
  subject.host = std::max(subject.host, Executors::HostOf(against));
  Contender baseline = subject;
  if (!MayShareProcess(subject.task.subject(), against))
    baseline.executors = &Rival(spec_.bundle());

  const Supervisor::Answer answer = baseline.executors->Discover(baseline.host, against);
  const auto* reply = std::get_if<v1::ExecutorReply>(&answer);
  if (reply != nullptr) {
    if (std::optional<v1::Task> task = Counterpart(subject.task, reply->outcome())) {
      baseline.task = *std::move(task);
      const std::string& name = baseline.task.case_();
      return TimeInTurns(subject, baseline,
                         Selector::Exactly(baseline.task.subject(), name == "default" ? "" : name),
                         step().options(), job.timings_in_run());
    }
  }
  v1::Result result = TimeAlone(subject, step().options());
  if (reply != nullptr && reply->outcome().results().empty()) {
    LeaveUncompared(v1::CHANGE_NO_BASELINE, against, "the baseline has no case of this name",
                    result);
  } else {
    const v1::Result& failure =
        reply != nullptr ? reply->outcome().results(0) : std::get<v1::Result>(answer);
    LeaveUncompared(v1::CHANGE_INCONCLUSIVE, against, failure.message(), result);
  }
  return result;
}

Executors& JobRunner::Rival(const v1::Bundle& bundle) {
  // Each series of a schedule has a baseline of its own.
  if (rival_ && google::protobuf::util::MessageDifferencer::Equals(rival_->bundle(), bundle))
    return *rival_;
  Options options = options_;
  if (!step().against_python().empty()) {
    options.commands = ExecutorCommands::OfEnvironment(step().against_python());
  }
  // Whatever lies beside a baseline's files in their own folder may have changed since.
  options.use_origin &= &bundle == &spec_.bundle();
  rival_ = std::make_unique<Executors>(options, pulse_, fetch_);
  rival_->Adopt(bundle);
  rival_->Configure(step().options());
  return *rival_;
}

}  // namespace gradgate
