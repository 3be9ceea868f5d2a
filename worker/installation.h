// Finds the Python package that holds this binary, and the interpreter to run it with. Thread-safe.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gradgate {

// The binary is PACKAGE/bin/gradgate.
std::filesystem::path PackageFolder();

// The first of these that exists:
//   1. `chosen`, which is the value of --python
//   2. $GRADGATE_PYTHON
//   3. the active virtual environment's interpreter, then conda's, if it has PyTorch
//   4. the interpreter named in `package`/default_python.txt
//   5. python3
std::string FindPython(const std::string& chosen,
                       const std::filesystem::path& package = PackageFolder());

// Runs this package's executor with FindPython(python). That interpreter needs only PyTorch.
std::vector<std::string> ExecutorCommand(const std::string& python);

}  // namespace gradgate
