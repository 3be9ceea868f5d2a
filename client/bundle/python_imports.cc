#include "client/bundle/python_imports.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/bundle/subprocess.h"
#include "common/frames.h"
#include "worker/installation.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

// Enough to parse the most files that a run may carry, from a slow file system.
constexpr absl::Duration kTimeout = absl::Minutes(10);

absl::Status Failure(std::string_view cause) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot find the modules that the cases import: ", cause,
                   "; GRADGATE_PYTHON chooses another Python, 3.10 or later"));
}

}  // namespace

absl::StatusOr<std::set<fs::path>> LocalImports(const std::vector<fs::path>& files,
                                                const fs::path& working_folder,
                                                const std::string& python) {
  std::set<fs::path> found;
  if (files.empty()) return found;
  // With -S and no PYTHONPATH, only the standard library can be imported.
  std::vector<std::string> command = {FindPython(python), "-S", PackageFolder() / "_imports.py",
                                      absl::StrCat(kExecutorSocket), working_folder};
  command.insert(command.end(), files.begin(), files.end());
  const auto result = RunProgram(command[0], command, EnvironmentWithout({"PYTHONPATH"}), kTimeout);
  if (!result.ok()) return Failure(result.status().message());
  if (!result->succeeded) {
    // The last line of a traceback names the exception.
    return Failure(absl::StrCat(
        command[0], " failed: ", result->output.substr(result->output.rfind('\n') + 1)));
  }
  for (const std::string_view path : absl::StrSplit(result->data, '\0', absl::SkipEmpty())) {
    found.emplace(path);
  }
  return found;
}

}  // namespace gradgate
