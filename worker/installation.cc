#include "worker/installation.h"

#include <glob.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// Looks at the files, since asking the interpreter would delay every command. An editable install
// has no `torch` folder, only its metadata or a link.
bool PrefixHasTorch(const std::string& prefix) {
  const std::string pattern =
      absl::StrReplaceAll(
          prefix,
          {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"{", "\\{"}, {"}", "\\}"}}) +
      "/{,local/}lib{,64}/python*/{site,dist}-packages/torch{,-[0-9]*,.egg-link}";
  glob_t found{};
  const bool any = glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) == 0;
  globfree(&found);
  return any;
}

// A virtual environment made with --system-site-packages also sees its base interpreter's PyTorch.
bool InheritsTorch(const fs::path& prefix) {
  std::map<std::string, std::string> settings;
  std::ifstream file(prefix / "pyvenv.cfg");
  for (std::string line; std::getline(file, line);) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(line, absl::MaxSplits('=', 1));
    settings.emplace(absl::StripAsciiWhitespace(entry.first),
                     absl::StripAsciiWhitespace(entry.second));
  }
  return settings["include-system-site-packages"] == "true" &&
         PrefixHasTorch(fs::path(settings["home"]).parent_path());
}

}  // namespace

fs::path PackageFolder() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

std::string FindPython(const std::string& chosen, const fs::path& package) {
  if (!chosen.empty()) return chosen;
  const char* named = std::getenv("GRADGATE_PYTHON");
  if (named != nullptr && *named != '\0') return named;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* prefix = std::getenv(variable);
    if (prefix == nullptr || *prefix == '\0') continue;
    const fs::path python = fs::path(prefix) / "bin/python";
    if (Exists(python) && (PrefixHasTorch(prefix) || InheritsTorch(prefix))) return python;
  }
  std::string fallback;
  std::getline(std::ifstream(package / "default_python.txt"), fallback);
  return Exists(fallback) ? fallback : "python3";
}

std::vector<std::string> ExecutorCommand(const std::string& python) {
  // -u: what a case prints just before it crashes must not be lost in a buffer.
  return {FindPython(python), "-u", PackageFolder() / "_executor.py"};
}

}  // namespace gradgate
