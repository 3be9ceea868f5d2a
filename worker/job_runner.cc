#include "worker/job_runner.h"

#include <google/protobuf/util/message_differencer.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "worker/benchmark.h"
#include "worker/device_lock.h"
#include "worker/installation.h"

namespace gradgate {
namespace {

// Merges the subjects that overlapping selectors match, in the order first seen.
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

// Chooses the baseline for `task` among `found`. The subject is the only one, or else the one with
// the same name. The case is the only one, or else the one with the same name, or else `default`.
std::optional<v1::Task> ChooseBaseline(v1::Task task, const v1::JobOutcome& found) {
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

// A case that could not be judged is timed, and keeps that verdict.
bool WorthTiming(const v1::Result& checked) {
  return checked.verdict() == v1::VERDICT_PASS || checked.verdict() == v1::VERDICT_KNOWN_ISSUE ||
         checked.verdict() == v1::VERDICT_INCONCLUSIVE;
}

}  // namespace

JobRunner::JobRunner(Executor::Options options, Supervisor::StillWanted wanted,
                     Workspace::Fetch fetch)
    : options_(std::move(options)),
      wanted_(std::move(wanted)),
      fetch_(std::move(fetch)),
      executor_(options_, wanted_, fetch_) {}

absl::StatusOr<v1::ExecutorReply::Ready> JobRunner::Start(const std::string& against_python) {
  // Importing PyTorch would disturb a timing as much as a check does.
  ASSIGN_OR_RETURN(const auto lock, DeviceLock::Acquire("", false, wanted_));
  if (!against_python.empty()) BaselineExecutor(spec_.bundle(), against_python).Launch();
  ASSIGN_OR_RETURN(ready_, executor_.AwaitReady());
  // The run's discovery reports it if this one fails.
  if (baseline_executor_) baseline_executor_->AwaitReady().IgnoreError();
  return ready_;
}

void JobRunner::SetRun(v1::RunSpec spec) {
  spec_ = std::move(spec);
  executor_.SetBundle(spec_.bundle());
  if (baseline_executor_) baseline_executor_->SetBundle(spec_.bundle());
  step_ = -1;
}

void JobRunner::PrepareForNextRun() {
  baseline_executor_.reset();
  if (!executor_.holds_files()) return;
  const auto lock = DeviceLock::Acquire("", false, wanted_);
  if (!lock.ok()) return;
  executor_.SetBundle(spec_.bundle());
  // The next job reports it if this fails.
  executor_.AwaitReady().IgnoreError();
}

const v1::RunSpec& JobRunner::step() const { return StepOf(spec_, step_); }

void JobRunner::EnterStep(int number) {
  if (std::exchange(step_, number) == number) return;
  executor_.Configure(step().options());
  // Only another interpreter's executor is kept, since it loads the same files as the slot's own.
  if (baseline_python_.empty() || baseline_python_ != step().against_python()) {
    baseline_executor_.reset();
  }
  if (baseline_executor_) baseline_executor_->Configure(step().options());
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
  if (!wanted_()) return std::nullopt;
  return outcome;
}

v1::JobOutcome JobRunner::RunDiscovery() {
  v1::JobOutcome outcome;
  const auto lock = DeviceLock::Acquire("", false, wanted_);
  if (!lock.ok()) {
    *outcome.add_results() = ResultOf({}, v1::VERDICT_ERROR, lock.status().message());
    return outcome;
  }
  SubjectList subjects(outcome);
  for (const std::string& selector : step().selectors()) {
    Supervisor::Answer answer = executor_.Discover(selector);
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
  outcome.set_refusal(BaselineRefusal());
  return outcome;
}

std::string JobRunner::BaselineRefusal() {
  if (const std::string& python = step().against_python(); !python.empty()) {
    const absl::Status started = BaselineExecutor(spec_.bundle(), python).AwaitReady().status();
    if (started.ok()) return "";
    return Tail(absl::StrCat("cannot use --against-python ", python, ": ", started.message()));
  }
  const std::string& against = step().against();
  if (against.empty()) return "";
  const bool together = std::ranges::all_of(
      step().selectors(), [&](const std::string& own) { return MayShareProcess(own, against); });
  const Supervisor::Answer answer =
      (together ? executor_ : BaselineExecutor(spec_.bundle(), "")).Discover(against);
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
    if (!wanted_()) return;
    const v1::Task task = TaskOf(job, name, static_cast<v1::Mode>(mode));
    v1::Result& result = *outcome.add_results();
    const auto lock = DeviceLock::Acquire(GpuFor(job.device()), timing, wanted_);
    if (!lock.ok()) {
      result = ResultOf(task, v1::VERDICT_ERROR, lock.status().message());
      return;
    }
    const absl::Time start = absl::Now();
    Executor::Checked done =
        timing ? Executor::Checked{CheckAndTime(job, task), true} : executor_.Check(task);
    result = std::move(done.result);
    if (timing || result.seconds() == 0) {
      result.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
    }
    if (!done.has_modes && chosen.empty()) return;
  }
}

v1::Result JobRunner::CheckAndTime(const v1::Job& job, const v1::Task& task) {
  // A rerun has the files of a timing that was checked.
  if (job.has_suspect()) {
    executor_.StopIfTimed();
    return Time(job, {&executor_, task, job.suspect().sizes()});
  }
  v1::Result checked = executor_.Check(task).result;
  if (!WorthTiming(checked)) return checked;
  v1::Result timed = Time(job, {&executor_, task, checked.sizes()});
  *timed.mutable_checks() = checked.checks();
  *timed.mutable_coverage() = checked.coverage();
  if (timed.verdict() == v1::VERDICT_PASS && checked.verdict() == v1::VERDICT_INCONCLUSIVE) {
    timed.set_verdict(checked.verdict());
    timed.set_message(checked.message());
  }
  return timed;
}

v1::Result JobRunner::Time(const v1::Job& job, const TimedCase& subject) {
  if (!step().against().empty()) return TimeAgainstSubject(job, subject);
  const std::string& python = step().against_python();
  if (python.empty() && !job.has_baseline_bundle()) return TimeAlone(subject, step().options());
  const TimedCase baseline{
      &BaselineExecutor(python.empty() ? job.baseline_bundle() : spec_.bundle(), python),
      subject.task};
  if (!python.empty()) return TimeIfBaselineIsRight(job, subject, baseline, python);
  return TimeInTurns(subject, baseline, python, step().options(), job.timings_in_run());
}

v1::Result JobRunner::TimeIfBaselineIsRight(const v1::Job& job, const TimedCase& subject,
                                            const TimedCase& baseline, const std::string& name) {
  const v1::Result checked = baseline.executor->Check(baseline.task, subject.sizes).result;
  if (WorthTiming(checked))
    return TimeInTurns(subject, baseline, name, step().options(), job.timings_in_run());
  return TimeWithoutBaseline(subject, name, checked, step().options());
}

v1::Result JobRunner::TimeAgainstSubject(const v1::Job& job, const TimedCase& subject) {
  const std::string& against = step().against();
  TimedCase baseline = subject;
  if (!MayShareProcess(subject.task.subject(), against)) {
    baseline.executor = &BaselineExecutor(spec_.bundle(), "");
    executor_.Launch();
  }

  const Supervisor::Answer answer = baseline.executor->Discover(against);
  const auto* reply = std::get_if<v1::ExecutorReply>(&answer);
  if (reply != nullptr) {
    if (std::optional<v1::Task> task = ChooseBaseline(subject.task, reply->outcome())) {
      baseline.task = *std::move(task);
      const std::string& name = baseline.task.case_();
      return TimeIfBaselineIsRight(
          job, subject, baseline,
          Selector::Exactly(baseline.task.subject(), name == "default" ? "" : name));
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

Executor& JobRunner::BaselineExecutor(const v1::Bundle& bundle, const std::string& python) {
  // Each series of a schedule has its own baseline, so the files may change within a step.
  if (baseline_executor_ && baseline_python_ == python &&
      google::protobuf::util::MessageDifferencer::Equals(baseline_executor_->bundle(), bundle)) {
    return *baseline_executor_;
  }
  Executor::Options options = options_;
  if (!python.empty()) options.command = ExecutorCommand(python);
  // An older run's files are not used in place: the files beside them may have changed since.
  options.use_origin &= &bundle == &spec_.bundle();
  baseline_python_ = python;
  baseline_executor_ = std::make_unique<Executor>(options, wanted_, fetch_);
  baseline_executor_->SetBundle(bundle);
  baseline_executor_->Configure(step().options());
  return *baseline_executor_;
}

}  // namespace gradgate
