// A slot's executor, with the files and options of the run that it serves. The process starts when
// it is first needed, and again after a crash. Not thread-safe.
//
// A process that has loaded one run's own code is never used for another run.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "proto/job.pb.h"
#include "worker/supervisor.h"
#include "worker/workspace.h"

namespace gradgate {

class Executor {
 public:
  struct Options {
    std::vector<std::string> command;
    int slot = 0;
    int threads = 1;
    // See Workspace::Create.
    bool use_origin = false;
    // See Supervisor.
    int64_t memory_limit = 0;
  };

  Executor(Options options, Supervisor::StillWanted wanted, Workspace::Fetch fetch);

  // Sets the files of the next run. Stops the process if it holds the last run's code.
  void SetBundle(v1::Bundle bundle);
  // Sets the options of the next step.
  void Configure(const v1::Options& options);

  const v1::Bundle& bundle() const { return bundle_; }
  bool holds_files() const { return workspace_ != nullptr; }
  const Supervisor& supervisor() const { return supervisor_; }
  // The time limit for one round of timing.
  absl::Duration timeout() const;

  // As in Supervisor. Launching two executors before waiting for either overlaps their start-up.
  void Launch();
  absl::StatusOr<v1::ExecutorReply::Ready> AwaitReady();

  // Makes the next timing run in a process that has timed nothing yet. Addresses and hash seeds
  // bias a process's timings, and a repeated measurement must not share that bias.
  void StopIfTimed();

  // Starts and sets up the process first, if necessary.
  Supervisor::Answer Ask(v1::ExecutorRequest request, absl::Duration timeout,
                         absl::Duration silence = absl::InfiniteDuration());
  Supervisor::Answer Discover(const std::string& selector);

  // Starts the process and imports the subject's file, so that neither counts against a case's time
  // limit. Returns a result if that fails.
  std::optional<v1::Result> Load(const std::string& subject);

  struct Checked {
    v1::Result result;
    // Whether another mode is worth trying.
    bool has_modes = false;
  };
  // Checks one case, and takes `sizes` where it has the same names. If a size that the checker
  // chose runs out of memory, starts again without that size.
  Checked Check(const v1::Task& task,
                const google::protobuf::Map<std::string, int64_t>& sizes = {});

 private:
  // What the current process has been sent.
  struct ProcessState {
    bool set_up = false;
    bool holds_users_code = false;
    bool has_timed = false;
    std::set<std::string> loaded_files;
  };

  absl::Status FillSetup(v1::ExecutorRequest::Setup& setup);

  const Options options_;
  const Supervisor::StillWanted wanted_;
  const Workspace::Fetch fetch_;
  v1::Bundle bundle_;
  v1::Options run_options_;
  std::unique_ptr<Workspace> workspace_;
  Supervisor supervisor_;
  ProcessState state_;
};

}  // namespace gradgate
