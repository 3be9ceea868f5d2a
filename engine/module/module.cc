// gradgate._engine: the engine, inside the user's own interpreter. _engine.pyi has the signatures.
#include "kernels/rnn/module.h"

#include <Python.h>

#include <stdexcept>

#include "common/names.h"
#include "common/version.h"
#include "engine/boundary/errors.h"
#include "engine/executor/serve.h"
#include "engine/module/convert.h"
#include "engine/pytorch/torch_framework.h"
#include "engine/runner/check_case.h"

namespace gradgate {
namespace {

py::Object ServeWith(const py::Objects& given) {
  const auto load = [load = given.at(0)](const std::string& path) {
    std::vector<Subject> subjects;
    for (const py::Object& subject : load({path}).Items()) subjects.push_back(SubjectFrom(subject));
    return subjects;
  };
  Serve(load, given.at(1).AsString());
}

void RequireOk(const absl::Status& status) {
  if (!status.ok()) throw std::invalid_argument(std::string(status.message()));
}

// Checks one case in this process. Returns its verdict, message and checks.
py::Object Check(const py::Objects& given) {
  CheckRequest request{.setting = {.dtype = given.at(1).AsDtype(),
                                   .device = Device::Parse(given.at(2).AsString()),
                                   .seed = std::stoull(given.at(4).AsString())},
                       .check_captured = false,
                       .timed = false};
  RequireOk(ParseChecks(StringsFrom(given.at(3)), request.options));
  request.options.set_exhaustive(given.at(5).AsBool());
  v1::Result result;
  try {
    CheckCase(PyTorch(), CaseFrom(given.at(0)), request, result);
  } catch (const Crashed& crash) {
    throw std::runtime_error(crash.message);
  }
  py::Objects checks;
  for (const v1::CheckResult& check : result.checks()) {
    checks.push_back(py::Dict({{"kind", Name(check.kind())},
                               {"verdict", Name(check.verdict())},
                               {"message", check.message()},
                               {"resolution", check.resolution()},
                               {"forward_calls", check.forward_calls()},
                               {"backward_calls", check.backward_calls()}}));
  }
  return py::Tuple({Name(result.verdict()), result.message(), checks});
}

py::Object CanonicalCheck(const py::Objects& given) {
  const absl::StatusOr<v1::Check> check = Parse<v1::Check>(given.at(0).AsString());
  RequireOk(check.status());
  return Name(*check);
}

py::Object CreateModule() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gradgate._engine", nullptr, -1};
  py::Object module = py::Object::Steal(PyModule_Create(&definition));
  py::Error::SetFormatter(py::Import("gradgate._tracebacks", "describe"));
  module.SetAttr("version", std::string(kVersion));
  module.SetAttr("serve", py::Function(ServeWith));
  module.SetAttr("check", py::Function(Check));
  module.SetAttr("canonical_check", py::Function(CanonicalCheck));
  rnn::Export(module);
  return module;
}

}  // namespace
}  // namespace gradgate

// NOLINTNEXTLINE(bugprone-reserved-identifier): CPython looks for this name.
PyMODINIT_FUNC PyInit__engine() { return gradgate::py::ReturnToPython(gradgate::CreateModule); }
