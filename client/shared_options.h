// Groups of options that several commands have. Each `Add` function declares a group on a command.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/bundle/bundler.h"
#include "client/command.h"
#include "client/request.h"

namespace gradgate {

// For the executors that a command starts.
struct ExecutorOptions {
  // Zero: the command's default.
  int slots = 0;
  std::string python;
};

// For a run's files.
struct FileOptions {
  // Sets the libraries of `spec`, and returns where its files come from.
  FileSources ApplyTo(v1::RunSpec& spec) const;

  std::vector<std::string> libraries, includes;
};

// For a command that submits a new run.
struct SubmitOptions {
  // Sets the baseline and both kinds of label.
  absl::Status ApplyTo(v1::RunSpec& spec) const;

  std::string baseline;
  std::vector<std::string> labels;
  bool detach = false;
  std::vector<std::string> worker_labels;
  std::string request_id;
};

// For `worker`, and for `slurm`, which passes them on.
struct WorkerOptions {
  ExecutorOptions executors;
  std::vector<std::string> labels;
  std::string idle_exit;
  // Kubernetes and Slurm both kill a process 30 s after SIGTERM, by default.
  std::string drain_timeout = "25s";
  std::string memory_limit;
};

void AddCaseOptions(Command& command, CaseOptions& options);
void AddExecutorOptions(Command& command, ExecutorOptions& options);
void AddFileOptions(Command& command, FileOptions& options);
// --baseline, --label and --detach.
void AddSubmitOptions(Command& command, SubmitOptions& options);
// --worker and --request-id, which the help lists last.
void AddFleetOptions(Command& command, SubmitOptions& options);
void AddWorkerOptions(Command& command, WorkerOptions& options);

void AddRunArgument(Command& command, std::string& id);
void AddDetachFlag(Command& command, bool& detach);
void AddLabelOption(Command& command, std::vector<std::string>& labels, const char* help);
void AddStoreOption(Command& command, std::string& store);

}  // namespace gradgate
