// Finds the executors that were installed with this binary.
#pragma once

#include <string>
#include <vector>

namespace gradgate {

struct ExecutorCommands {
  // With `python` given, or where no native executor is installed, both use an interpreter.
  // Otherwise the interpreter is the active environment's, else the one that gradgate was built
  // for.
  static ExecutorCommands Find(const std::string& python);

  // For another environment, whose PyTorch may need another build: the executor of the gradgate
  // package that is installed there, or else this one's.
  static ExecutorCommands OfEnvironment(const std::string& python);

  // For the catalogue and dispatcher operators.
  std::vector<std::string> native;
  std::vector<std::string> python;
};

}  // namespace gradgate
