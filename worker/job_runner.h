// Runs one slot's jobs on its executor. Not thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proto/job.pb.h"
#include "worker/executor.h"
#include "worker/timing_round.h"

namespace gradgate {

class JobRunner {
 public:
  JobRunner(Executor::Options options, Supervisor::StillWanted wanted, Workspace::Fetch fetch);

  // Starts the executor, and returns what it offers. If `against_python` is not empty, the first
  // run will be timed against that interpreter, so its executor starts at the same time.
  absl::StatusOr<v1::ExecutorReply::Ready> Start(const std::string& against_python);

  // Sets the run that the next jobs belong to.
  void SetRun(v1::RunSpec spec);

  // Every case gets a result, even if the executor crashes. Returns nothing if the job is no longer
  // wanted.
  std::optional<v1::JobOutcome> Run(const v1::Job& job);

  // For an idle slot: replaces an executor that holds a run's own code, so that the next run does
  // not wait for a new one.
  void PrepareForNextRun();
  bool holds_files() const { return executor_.holds_files(); }

 private:
  const v1::RunSpec& step() const;
  void EnterStep(int number);
  // This slot's GPU if `device` is one, as DeviceLock names it.
  std::string GpuFor(const std::string& device) const;

  v1::JobOutcome RunDiscovery();
  // Why the step's --against or --against-python cannot be used. Empty if it can.
  std::string BaselineRefusal();
  void RunCase(const v1::Job& job, const std::string& name, v1::JobOutcome& outcome);
  // A case that is wrong at the timed sizes is not timed.
  v1::Result CheckAndTime(const v1::Job& job, const v1::Task& task);
  v1::Result Time(const v1::Job& job, const TimedCase& subject);
  v1::Result TimeIfBaselineIsRight(const v1::Job& job, const TimedCase& subject,
                                   const TimedCase& baseline, const std::string& name);
  v1::Result TimeAgainstSubject(const v1::Job& job, const TimedCase& subject);
  // The executor for a baseline that cannot share a process with the subject. An empty `python`
  // means the worker's own.
  Executor& BaselineExecutor(const v1::Bundle& bundle, const std::string& python);

  const Executor::Options options_;
  const Supervisor::StillWanted wanted_;
  const Workspace::Fetch fetch_;
  v1::ExecutorReply::Ready ready_;
  v1::RunSpec spec_;
  int step_ = -1;
  Executor executor_;
  std::unique_ptr<Executor> baseline_executor_;
  // The `python` that `baseline_executor_` was made for.
  std::string baseline_python_;
};

}  // namespace gradgate
