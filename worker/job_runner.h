// Carries out one slot's jobs on its executors. Not thread-safe.
//
// An executor that has loaded a run's own code serves no other run.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "proto/job.pb.h"
#include "worker/installation.h"
#include "worker/supervisor.h"
#include "worker/workspace.h"

namespace gradgate {

class JobRunner {
 public:
  struct Options {
    ExecutorCommands commands;
    int slot = 0;
    int threads = 1;
    // See Workspace::Create.
    bool use_origin = false;
  };

  JobRunner(Options options, Supervisor::Pulse pulse, Workspace::Fetch fetch);

  // Readies the executor that the catalogue runs on, and says what it offers.
  absl::StatusOr<v1::ExecutorReply::Ready> Warm();

  // The run that the next jobs belong to.
  void Adopt(v1::RunSpec spec);

  // Whatever befalls the executor, every case gets a result. Returns nothing if `pulse` gave up.
  std::optional<v1::JobOutcome> Run(const v1::Job& job);

  // Replaces executors that hold a run's own code with fresh ones, ahead of the next run.
  void Refresh();

 private:
  struct Executor {
    Supervisor supervisor;
    // What the running process has been told.
    bool set_up = false;
    bool holds_users_code = false;
    std::set<std::string> loaded_files;
  };

  Executor& ExecutorFor(const std::string& subject);
  absl::Status SetUp(v1::ExecutorRequest::Setup& setup);
  Supervisor::Answer Ask(Executor& executor, v1::ExecutorRequest request);
  Supervisor::Answer Discover(const std::string& selector);
  Supervisor::Answer Perform(const v1::Task& task);
  v1::JobOutcome RunDiscovery();
  void RunCase(const v1::Job& job, const std::string& name, v1::JobOutcome& outcome);

  const Options options_;
  const Supervisor::Pulse pulse_;
  const Workspace::Fetch fetch_;
  v1::RunSpec spec_;
  std::unique_ptr<Workspace> workspace_;
  std::map<std::vector<std::string>, Executor> executors_;  // By command.
};

}  // namespace gradgate
