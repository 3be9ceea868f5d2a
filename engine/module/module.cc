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

std::vector<Subject> SubjectsFrom(const py::Object& descriptions) {
  std::vector<Subject> subjects;
  for (const py::Object& subject : descriptions.Items()) subjects.push_back(SubjectFrom(subject));
  return subjects;
}

py::Object ServeWith(const py::Objects& given) {
  Serve(
      {.file = [load = given.at(0)](const std::string& path) { return SubjectsFrom(load({path})); },
       .samples =
           [](const std::string& pattern) {
             return SubjectsFrom(py::Import("gradgate._samples", "load")({pattern}));
           }},
      given.at(1).AsString());
}

void RequireOk(const absl::Status& status) {
  if (!status.ok()) throw std::invalid_argument(std::string(status.message()));
}

// Checks one case in this process. Returns its verdict, message and checks.
py::Object Check(const py::Objects& given) {
  const py::Object& asked = given.at(3);
  CheckRequest request{.setting = {.dtype = given.at(1).AsDtype(),
                                   .device = Device::Parse(given.at(2).AsString()),
                                   .seed = std::stoull(asked.Attr("seed").AsString())},
                       .check_captured = false,
                       .parts = {.undefined = asked.Attr("undefined").AsBool(),
                                 .repeat = asked.Attr("repeat").AsBool()}};
  if (const py::Object tolerance = asked.Attr("repeat_tolerance"); tolerance.defined())
    request.parts.repeat_tolerance = tolerance.AsDouble();
  RequireOk(ParseChecks(StringsFrom(asked.Attr("checks")), request.options));
  request.options.set_exhaustive(asked.Attr("exhaustive").AsBool());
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
