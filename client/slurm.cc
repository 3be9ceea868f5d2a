#include "client/slurm.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/request.h"
#include "client/values.h"
#include "common/secrets.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// After draining, for the worker to hand back what is left.
constexpr double kMarginSeconds = 5;
constexpr double kLongestNotice = 65'535;

std::string ShellText(const Words& words) {
  return absl::StrJoin(words, " ", [](std::string* out, const std::string& word) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("%+,-./:=@_").find(c) != std::string::npos;
    });
    *out += plain ? word : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  });
}

// Names the token's file, which the nodes must see. Slurm would store a token in the environment.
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

absl::StatusOr<Words> WorkerCommand(const Arguments& arguments, int slots) {
  const FleetArguments& fleet = arguments.fleet;
  const std::string idle = fleet.idle_exit.empty() ? "10m" : fleet.idle_exit;
  // A mistake is better found now than after a wait in the queue.
  RETURN_IF_ERROR(ParseSeconds(idle, "--idle-exit").status());
  RETURN_IF_ERROR(ParsePairs(arguments.labels, "--label").status());
  ASSIGN_OR_RETURN(const std::string token, TokenVariable());
  Words words = {"exec",
                 "env",
                 token,
                 fs::read_symlink("/proc/self/exe"),
                 "worker",
                 "--server=" + arguments.server,
                 absl::StrCat("--slots=", slots),
                 "--idle-exit=" + idle,
                 "--drain-timeout=" + fleet.drain_timeout};
  if (!fleet.memory_limit.empty()) {
    RETURN_IF_ERROR(ParseBytes(fleet.memory_limit, "--memory-limit").status());
    words.push_back("--memory-limit=" + fleet.memory_limit);
  }
  if (!arguments.python.empty()) words.push_back("--python=" + arguments.python);
  for (const std::string& label : arguments.labels) words.push_back("--label=" + label);
  return words;
}

std::vector<char*> Pointers(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

absl::StatusOr<int> RunSlurm(const Arguments& arguments) {
  if (arguments.server.empty())
    return absl::InvalidArgumentError("workers need --server HOST:PORT");
  const auto& slurm = arguments.fleet.slurm;
  const int slots = arguments.slots > 0 ? arguments.slots : std::max(1, slurm.gpus);
  ASSIGN_OR_RETURN(const Words worker, WorkerCommand(arguments, slots));
  ASSIGN_OR_RETURN(const double drain,
                   ParseSeconds(arguments.fleet.drain_timeout, "--drain-timeout"));
  Words command = {"sbatch",
                   "--job-name=gradgate",
                   absl::StrCat("--array=1-", slurm.workers),
                   "--nodes=1",
                   "--ntasks=1",
                   absl::StrCat("--cpus-per-task=", slots),
                   "--requeue",
                   absl::StrCat("--signal=B:TERM@",
                                std::min(std::ceil(drain) + kMarginSeconds, kLongestNotice))};
  if (slurm.gpus > 0) command.push_back(absl::StrCat("--gres=gpu:", slurm.gpus));
  command.insert(command.end(), slurm.sbatch.begin(), slurm.sbatch.end());
  command.push_back("--wrap=" + ShellText(worker));
  if (slurm.print) {
    std::cout << ShellText(command) << '\n';
    return kExitOk;
  }
  Words environment = EnvironmentWithoutSecrets();
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, "sbatch", nullptr, nullptr, Pointers(command).data(),
                                     Pointers(environment).data())) {
    return absl::FailedPreconditionError(absl::StrCat("cannot run sbatch: ", std::strerror(error)));
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) return absl::InvalidArgumentError("sbatch did not take the job");
  return kExitOk;
}

}  // namespace gradgate
