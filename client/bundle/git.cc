#include "client/bundle/git.h"

#include <algorithm>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/bundle/bundler.h"
#include "client/bundle/subprocess.h"
#include "client/suite/suite.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kFetchTimeout = absl::Minutes(10);
constexpr absl::Duration kLocalTimeout = absl::Seconds(5);
constexpr size_t kCommitLength = 40;

// Returns what it printed.
absl::StatusOr<std::string> Git(const fs::path& folder, const std::vector<std::string>& arguments,
                                absl::Duration timeout, const std::stop_token& stop = {}) {
  // An ext:: URL would run a command, and a symbolic link could point outside the checkout.
  std::vector<std::string> command = {
      "git", "-C", folder, "-c", "protocol.ext.allow=never", "-c", "core.symlinks=false"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  // A git hook sets these, which would point git at the hook's own repository.
  std::vector<std::string> environment =
      EnvironmentWithout({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_TERMINAL_PROMPT"});
  environment.emplace_back("GIT_TERMINAL_PROMPT=0");
  const std::string name = "git " + arguments[0];
  ASSIGN_OR_RETURN(ProgramResult result, RunProgram(name, command, environment, timeout, stop));
  if (result.succeeded) return std::move(result.output);
  return absl::UnavailableError(absl::StrCat(name, " failed: ", result.output));
}

}  // namespace

void AddGitLabels(const fs::path& folder, LabelMap& labels) {
  const auto answer = Git(folder, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"}, kLocalTimeout);
  const std::vector<std::string> lines = absl::StrSplit(answer.value_or(""), '\n');
  if (lines.size() != 2 || lines[0].size() < kCommitLength) return;
  labels.try_emplace("commit", lines[0]);
  if (lines[1] != "HEAD") labels.try_emplace("branch", lines[1]);
  // CI systems check out a commit, and name its branch in the environment.
  for (const char* variable : {"GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"}) {
    const char* branch = std::getenv(variable);
    if (branch != nullptr && *branch != '\0') labels.try_emplace("branch", Tail(branch));
  }
}

absl::Status ValidateSource(const v1::Schedule& schedule) {
  const std::string& repository = schedule.repository();
  if (repository.starts_with('-') || std::ranges::any_of(repository, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(absl::StrCat("'", repository, "' is no repository"));
  }
  if (const size_t scheme = repository.find("://"); scheme != std::string::npos) {
    const std::string authority =
        repository.substr(scheme + 3, repository.find('/', scheme + 3) - scheme - 3);
    const size_t at = authority.find('@');
    if (at != std::string::npos && authority.find(':') < at) {
      return absl::InvalidArgumentError(
          "a password in the repository's URL would be stored and shown; give the server's git a "
          "credential helper or an SSH key");
    }
  }
  const std::string& ref = schedule.ref();
  if (ref.starts_with('-') || ref.starts_with('+') ||
      ref.find_first_of(":*^ ") != std::string::npos ||
      std::ranges::any_of(ref, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(absl::StrCat("'", ref, "' is no branch, tag or commit"));
  }
  const fs::path suite = fs::path(schedule.spec().suite()).lexically_normal();
  if (suite.empty() || suite.is_absolute() || *suite.begin() == "..") {
    return absl::InvalidArgumentError("with --repository, the suite is a path within it");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::RunSpec> CheckOut(const v1::Schedule& schedule, const Connection& connection,
                                     const std::stop_token& stop) {
  RETURN_IF_ERROR(ValidateSource(schedule));
  std::error_code error;
  std::string folder =
      fs::absolute(fs::temp_directory_path(error) / "gradgate-XXXXXX").lexically_normal();
  if (mkdtemp(folder.data()) == nullptr)
    return absl::ErrnoToStatus(errno, "cannot create " + folder);
  const absl::Cleanup remove = [&] { fs::remove_all(folder, error); };

  const std::string ref = schedule.ref().empty() ? "HEAD" : schedule.ref();
  for (const std::vector<std::string>& arguments :
       {std::vector<std::string>{"init", "--quiet"},
        {"fetch", "--quiet", "--depth=1", "--no-tags", "--", schedule.repository(), ref},
        {"checkout", "--quiet", "--detach", "FETCH_HEAD"}}) {
    RETURN_IF_ERROR(Git(folder, arguments, kFetchTimeout, stop).status());
  }
  const std::string& name = schedule.spec().suite();
  ASSIGN_OR_RETURN(Suite suite, ReadSuite(fs::path(folder) / name, name));
  LabelMap& labels = *suite.spec.mutable_labels();
  for (const auto& [key, value] : schedule.spec().labels()) labels[key] = value;
  labels.try_emplace("branch", ref);
  AddGitLabels(folder, labels);
  ASSIGN_OR_RETURN(*suite.spec.mutable_bundle(),
                   UploadFiles(suite.spec, {suite.includes, suite.folder, folder}, connection));
  return std::move(suite.spec);
}

}  // namespace gradgate
