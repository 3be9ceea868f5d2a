#include "worker/installation.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace gradgate {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string DefaultPython(const fs::path& package) {
  if (const char* chosen = std::getenv("GRADGATE_PYTHON")) return chosen;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* prefix = std::getenv(variable);
    if (prefix != nullptr && Exists(fs::path(prefix) / "bin/python")) {
      return fs::path(prefix) / "bin/python";
    }
  }
  std::string built_for;
  std::getline(std::ifstream(package / "built_for.txt"), built_for);
  return Exists(built_for) ? built_for : "python3";
}

}  // namespace

ExecutorCommands ExecutorCommands::Find(const std::string& python) {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path package = bin.parent_path();
  ExecutorCommands commands;
  // -u: what a case prints just before it crashes must not be lost in a buffer.
  commands.python = {python.empty() ? DefaultPython(package) : python, "-u",
                     package / "_executor.py"};
  const fs::path native = bin / "gradgate-executor";
  commands.native =
      python.empty() && Exists(native) ? std::vector{native.string()} : commands.python;
  return commands;
}

}  // namespace gradgate
