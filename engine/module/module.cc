// gradgate._engine: the executor, inside the user's own interpreter and PyTorch.
#include <pybind11/stl.h>

#include "common/names.h"
#include "common/version.h"
#include "engine/catalog/catalog.h"
#include "engine/checks/check_case.h"
#include "engine/executor/serve.h"
#include "engine/module/convert.h"
#include "engine/boundary/errors.h"
#include "engine/boundary/maker.h"

namespace gradgate::python {
namespace {

void ServeWith(const py::function& load, const std::string& torch_version) {
  const py::gil_scoped_release released;
  Serve({.catalog = Catalog,
         .python =
             [&](const std::string& path) {
               const py::gil_scoped_acquire gil;
               std::vector<Subject> subjects;
               for (const py::handle subject : load(path)) subjects.push_back(SubjectFrom(subject));
               return subjects;
             }},
        torch_version);
}

py::dict ToDict(const v1::CheckResult& check) {
  using namespace py::literals;  // NOLINT(google-build-using-namespace)
  return py::dict("kind"_a = Name(check.kind()), "verdict"_a = Name(check.verdict()),
                  "message"_a = check.message(), "resolution"_a = check.resolution(),
                  "forward_calls"_a = check.forward_calls(),
                  "backward_calls"_a = check.backward_calls());
}

// Checks one case in this process. Returns its verdict, message and checks.
py::tuple Check(py::handle description, py::handle dtype, const std::string& device,
                const std::vector<std::string>& checks, uint64_t seed, bool exhaustive) {
  CheckRequest request{
      .setting = {.dtype = DtypeFrom(dtype), .device = at::Device(device), .seed = seed},
      .check_captured = false,
      .timed = false};
  const absl::Status parsed = ParseChecks(checks, request.options);
  if (!parsed.ok()) throw py::value_error(std::string(parsed.message()));
  request.options.set_exhaustive(exhaustive);
  const Case checked = CaseFrom(description);
  v1::Result result;
  try {
    const py::gil_scoped_release released;
    CheckCase(checked, request, result);
  } catch (const Crashed& crash) {
    throw std::runtime_error(crash.message);
  } catch (const Interrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw py::error_already_set();
  }
  py::list found;
  for (const v1::CheckResult& check : result.checks()) found.append(ToDict(check));
  return py::make_tuple(Name(result.verdict()), result.message(), found);
}

std::string CanonicalCheck(const std::string& typed) {
  const absl::StatusOr<v1::Check> check = Parse<v1::Check>(typed);
  if (!check.ok()) throw py::value_error(std::string(check.status().message()));
  return Name(*check);
}

}  // namespace

PYBIND11_MODULE(_engine, module) {
  SetErrorDescriber(DescribePythonError);
  module.attr("version") = kVersion;
  py::class_<Setting>(module, "Setting", py::module_local())
      .def_property_readonly("device", [](const Setting& setting) { return setting.device.str(); })
      .def_readonly("training", &Setting::training)
      .def_readonly("variant", &Setting::variant)
      .def_readonly("sizes", &Setting::sizes)
      .def_readonly("seed", &Setting::seed);
  py::class_<Maker>(module, "Maker", py::module_local())
      .def(py::init<const Setting&>())
      .def("draw",
           [](Maker& maker, const std::vector<int64_t>& shape, double low, double high) {
             const Input drawn = maker.Draw("", shape, {low, high});
             return py::make_tuple(ToPython(drawn.value),
                                   py::make_tuple(drawn.bounds.low, drawn.bounds.high));
           })
      .def("convert", [](const Maker& maker, py::handle values) {
        return ToPython(maker.Convert(TensorFrom(values)));
      });
  module.def("serve", ServeWith);
  module.def("check", Check);
  module.def("canonical_check", CanonicalCheck);
}

}  // namespace gradgate::python
