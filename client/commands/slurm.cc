#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/shared_options.h"
#include "client/values.h"
#include "common/secrets.h"
#include "common/status_macros.h"
#include "worker/process.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Time for the worker to give back its remaining jobs after draining.
constexpr double kMarginSeconds = 5;
// The longest notice that sbatch's --signal accepts.
constexpr double kLongestNotice = 65'535;
// Larger numbers are surely mistakes.
constexpr int kMaxWorkers = 10'000;
constexpr int kMaxGpus = 64;

std::string ShellText(const Words& words) {
  return absl::StrJoin(words, " ", [](std::string* out, const std::string& word) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("%+,-./:=@_").find(c) != std::string::npos;
    });
    *out += plain ? word : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  });
}

// The variable that tells a worker where its token's file is. The token itself must not be in the
// environment, which Slurm stores with the job.
absl::StatusOr<std::string> TokenVariable() {
  const char* file = std::getenv("GRADGATE_TOKEN_FILE");
  const char* token = std::getenv("GRADGATE_TOKEN");
  if (file != nullptr && *file != '\0') {
    if (!fs::exists(file)) return absl::InvalidArgumentError(absl::StrCat("no token file ", file));
    return "GRADGATE_TOKEN_FILE=" + fs::absolute(file).string();
  }
  if (token != nullptr && *token != '\0') {
    return absl::InvalidArgumentError(
        "Slurm would store GRADGATE_TOKEN with the job; put it in a file that the nodes can read, "
        "and set GRADGATE_TOKEN_FILE");
  }
  ASSIGN_OR_RETURN(const fs::path home, Home());
  return "GRADGATE_HOME=" + fs::absolute(home).string();
}

absl::StatusOr<Words> WorkerCommand(const std::string& server, const WorkerOptions& options,
                                    int slots) {
  const std::string idle = options.idle_exit.empty() ? "10m" : options.idle_exit;
  // Report mistakes now, and not after the job has waited in Slurm's queue.
  RETURN_IF_ERROR(ParseSeconds(idle, "--idle-exit").status());
  RETURN_IF_ERROR(ParsePairs(options.labels, "--label").status());
  ASSIGN_OR_RETURN(const std::string token, TokenVariable());
  Words words = {"exec",
                 "env",
                 token,
                 fs::read_symlink("/proc/self/exe"),
                 "worker",
                 "--server=" + server,
                 absl::StrCat("--slots=", slots),
                 "--idle-exit=" + idle,
                 "--drain-timeout=" + options.drain_timeout};
  if (!options.memory_limit.empty()) {
    RETURN_IF_ERROR(ParseBytes(options.memory_limit, "--memory-limit").status());
    words.push_back("--memory-limit=" + options.memory_limit);
  }
  if (!options.executors.python.empty()) words.push_back("--python=" + options.executors.python);
  for (const std::string& label : options.labels) words.push_back("--label=" + label);
  return words;
}

absl::Status RunSbatch(Words command) {
  Words environment = EnvironmentWithoutSecrets();
  pid_t child = 0;
  if (const int error =
          posix_spawnp(&child, "sbatch", nullptr, nullptr, ArgumentVector(command).data(),
                       ArgumentVector(environment).data())) {
    return absl::FailedPreconditionError(absl::StrCat("cannot run sbatch: ", std::strerror(error)));
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) return absl::InvalidArgumentError("sbatch did not take the job");
  return absl::OkStatus();
}

class SlurmCommand : public Command {
 public:
  SlurmCommand()
      : Command("slurm", "Submit workers to Slurm; they leave after 10m idle",
                "slurm 8 --server gate:7430 --gpus 1 --sbatch=--partition=gpu") {
    Add({.names = "WORKERS",
         .target = &workers_,
         .help = "How many",
         .required = true,
         .range = {{1, kMaxWorkers}}});
    Add({.names = "--gpus", .target = &gpus_, .help = "For each worker", .range = {{0, kMaxGpus}}});
    AddRepeated("--sbatch", sbatch_, "Passed on to sbatch", "OPTION");
    Add({"--print", &print_, "Print sbatch's command, and submit nothing"});
    AddWorkerOptions(*this, worker_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    if (context.server.empty())
      return absl::InvalidArgumentError("workers need --server HOST:PORT");
    const int slots = worker_.executors.slots > 0 ? worker_.executors.slots : std::max(1, gpus_);
    ASSIGN_OR_RETURN(const Words worker, WorkerCommand(context.server, worker_, slots));
    ASSIGN_OR_RETURN(const double drain, ParseSeconds(worker_.drain_timeout, "--drain-timeout"));
    Words command = {"sbatch",
                     "--job-name=gradgate",
                     absl::StrCat("--array=1-", workers_),
                     "--nodes=1",
                     "--ntasks=1",
                     absl::StrCat("--cpus-per-task=", slots),
                     "--requeue",
                     absl::StrCat("--signal=B:TERM@",
                                  std::min(std::ceil(drain) + kMarginSeconds, kLongestNotice))};
    if (gpus_ > 0) command.push_back(absl::StrCat("--gres=gpu:", gpus_));
    command.insert(command.end(), sbatch_.begin(), sbatch_.end());
    command.push_back("--wrap=" + ShellText(worker));
    if (print_) {
      std::cout << ShellText(command) << '\n';
    } else {
      RETURN_IF_ERROR(RunSbatch(command));
    }
    return kExitOk;
  }

 private:
  int workers_ = 0;
  int gpus_ = 0;
  Words sbatch_;
  bool print_ = false;
  WorkerOptions worker_;
};

}  // namespace

std::unique_ptr<Command> MakeSlurmCommand() { return std::make_unique<SlurmCommand>(); }

}  // namespace gradgate
