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

// Conda's base environment is often active without being meant.
bool HasTorch(const fs::path& prefix) {
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix / "lib", no_folder)) {
    if (Exists(entry.path() / "site-packages/torch")) return true;
  }
  return false;
}

std::string DefaultPython(const fs::path& package) {
  if (const char* chosen = std::getenv("GRADGATE_PYTHON")) return chosen;
  const char* venv = std::getenv("VIRTUAL_ENV");
  if (venv != nullptr && Exists(fs::path(venv) / "bin/python"))
    return fs::path(venv) / "bin/python";
  const char* conda = std::getenv("CONDA_PREFIX");
  if (conda != nullptr && HasTorch(conda)) return fs::path(conda) / "bin/python";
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

ExecutorCommands ExecutorCommands::OfEnvironment(const std::string& python) {
  constexpr const char* kRunInstalledExecutor = R"(
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import importlib.util, os, runpy
found = importlib.util.find_spec("gradgate")
own = found and found.origin and os.path.join(os.path.dirname(found.origin), "_executor.py")
runpy.run_path(own or sys.argv[1], run_name="__main__")
)";
  std::vector<std::string> command = Find(python).python;
  command.insert(command.end() - 1, {"-c", kRunInstalledExecutor});
  return {command, command};
}

}  // namespace gradgate
