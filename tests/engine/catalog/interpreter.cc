// clang-format off
#include <Python.h>  // CPython asks to be included first.
// clang-format on

#include "tests/engine/catalog/interpreter.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

class Interpreter : public ::testing::Environment {
  void SetUp() override {
    Py_InitializeEx(0);
    // The adapter's files, without the package's __init__.py, which loads another copy of the
    // engine.
    RunPython(R"(
import sys, types
sys.dont_write_bytecode = True
sys.modules["gradgate"] = package = types.ModuleType("gradgate")
package.__path__ = ["python/gradgate"]
torch.set_num_threads(1)
)");
  }
};

const auto* const kInterpreter = ::testing::AddGlobalTestEnvironment(new Interpreter);

}  // namespace

py::Object RunPython(const std::string& source) {
  py::Object names = py::Dict({{"torch", py::Import("torch")}});
  py::Import("builtins", "exec")({source, names});
  return names;
}

Patch::Patch(const std::string& target, const std::string& expression)
    : patch_(py::Import("unittest.mock",
                        "patch")({target, RunPython("value = " + expression).Item("value")})) {
  patch_.Method("start");
}

Patch::~Patch() {
  py::CleanUp([&] { patch_.Method("stop"); });
}

}  // namespace gradgate
