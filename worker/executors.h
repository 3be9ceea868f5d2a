// A slot's executors for one set of files: a native one and a Python one, each started when first
// needed. Not thread-safe.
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

class Executors {
 public:
  struct Options {
    ExecutorCommands commands;
    int slot = 0;
    int threads = 1;
    // See Workspace::Create.
    bool use_origin = false;
    // As Supervisor's.
    int64_t memory_limit = 0;
  };

  enum class Host { kNative, kPython };
  static Host HostOf(const std::string& selector);

  Executors(Options options, Supervisor::Pulse pulse, Workspace::Fetch fetch);

  // The files of the next run, and the options of its next step.
  void Adopt(v1::Bundle bundle);
  void Configure(const v1::Options& options);

  const v1::Bundle& bundle() const { return bundle_; }
  bool holds_files() const { return workspace_ != nullptr; }

  // Replaces executors that hold a run's own code with fresh ones, ahead of the next run.
  void Refresh();

  Supervisor& supervisor(Host host) { return ExecutorFor(host).supervisor; }

  // Starts and sets up the executor if need be.
  Supervisor::Answer Ask(Host host, v1::ExecutorRequest request, absl::Duration timeout);
  Supervisor::Answer Discover(Host host, const std::string& selector);

  // Imports the subject's file, so that a case's own time limit does not pay for it. Returns a
  // result if that fails.
  std::optional<v1::Result> Load(Host host, const std::string& subject);

  // For one case.
  absl::Duration timeout() const;

 private:
  struct Executor {
    Supervisor supervisor;
    // What the running process has been told.
    bool set_up = false;
    bool holds_users_code = false;
    std::set<std::string> loaded_files;
  };

  Executor& ExecutorFor(Host host);
  absl::Status SetUp(v1::ExecutorRequest::Setup& setup);

  const Options options_;
  const Supervisor::Pulse pulse_;
  const Workspace::Fetch fetch_;
  v1::Bundle bundle_;
  v1::Options run_options_;
  std::unique_ptr<Workspace> workspace_;
  std::map<std::vector<std::string>, Executor> executors_;  // By command.
};

}  // namespace gradgate
