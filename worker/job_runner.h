// Carries out one slot's jobs on its executors. Not thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proto/job.pb.h"
#include "worker/executors.h"
#include "worker/timing_round.h"

namespace gradgate {

class JobRunner {
 public:
  using Options = Executors::Options;

  JobRunner(Options options, Supervisor::Pulse pulse, Workspace::Fetch fetch);

  // Readies the executor that the catalogue runs on, and says what it offers.
  absl::StatusOr<v1::ExecutorReply::Ready> Warm();

  // The run that the next jobs belong to.
  void Adopt(v1::RunSpec spec);

  // Whatever befalls the executor, every case gets a result. Returns nothing if `pulse` gave up.
  std::optional<v1::JobOutcome> Run(const v1::Job& job);

  // Replaces executors that hold a run's own code with fresh ones, ahead of the next run.
  void Refresh();
  bool holds_files() const { return own_.holds_files(); }

 private:
  const v1::RunSpec& step() const;
  void EnterStep(int number);
  // This slot's GPU if `device` is one, as DeviceLock names it.
  std::string GpuFor(const std::string& device) const;

  v1::JobOutcome RunDiscovery();
  // Why the baseline that the run names is of no use, if so.
  std::string RefuseBaseline();
  void RunCase(const v1::Job& job, const std::string& name, v1::JobOutcome& outcome);
  // Returns whether another mode is worth trying.
  bool Check(const v1::Task& task, v1::Result& result);
  v1::Result Time(const v1::Job& job, const v1::Task& task);
  v1::Result TimeAgainstSubject(const v1::Job& job, Contender subject);
  // The executors of a baseline that cannot share a process with the subject.
  Executors& Rival(const v1::Bundle& bundle);

  const Options options_;
  const Supervisor::Pulse pulse_;
  const Workspace::Fetch fetch_;
  v1::ExecutorReply::Ready ready_;
  v1::RunSpec spec_;
  int step_ = -1;
  Executors own_;
  std::unique_ptr<Executors> rival_;
};

}  // namespace gradgate
