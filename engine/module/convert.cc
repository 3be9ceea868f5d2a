#include "engine/module/convert.h"

#include <pybind11/stl.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/DynamicTypes.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

#include <memory>

#include "engine/boundary/errors.h"

namespace gradgate::python {
namespace {

// May be copied and dropped without the GIL.
std::shared_ptr<py::object> Shared(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

py::object ToPython(at::ScalarType type) {
  return py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(torch::getTHPDtype(type)));
}

Function FunctionFrom(py::object callable) {
  if (callable.is_none()) return nullptr;
  return [callable = Shared(std::move(callable))](const Tensors& arguments) {
    const py::gil_scoped_acquire gil;
    py::list list(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) list[i] = python::ToPython(arguments[i]);
    Tensors outputs;
    for (const py::handle output : (*callable)(list)) outputs.push_back(TensorFrom(output));
    return outputs;
  };
}

Input InputFrom(py::handle description) {
  const at::Tensor tensor = TensorFrom(description.attr("tensor"));
  Input input{.name = description.attr("name").cast<std::string>(),
              .value = tensor.variable_data(),
              .origin = static_cast<Input::Origin>(description.attr("origin").cast<int>()),
              .differentiable = tensor.requires_grad() && tensor.layout() == at::kStrided};
  std::tie(input.bounds.low, input.bounds.high) =
      description.attr("bounds").cast<std::pair<double, double>>();
  if (input.differentiable && tensor.is_leaf()) input.source = tensor;
  return input;
}

Instance InstanceFrom(py::handle description) {
  Instance instance{.function = FunctionFrom(description.attr("function")),
                    .reference = FunctionFrom(description.attr("reference")),
                    .has_modes = description.attr("has_modes").cast<bool>(),
                    .surrogate_gradient = description.attr("surrogate_gradient").cast<bool>(),
                    .compiled = description.attr("compiled").cast<bool>()};
  std::tie(instance.flops, instance.bytes, instance.backward_flops, instance.backward_bytes) =
      description.attr("work").cast<std::tuple<double, double, double, double>>();
  for (const py::handle input : description.attr("inputs"))
    instance.inputs.push_back(InputFrom(input));
  return instance;
}

std::vector<at::ScalarType> DtypesFrom(py::handle dtypes) {
  std::vector<at::ScalarType> types;
  for (const py::handle dtype : dtypes) types.push_back(DtypeFrom(dtype));
  return types;
}

std::set<std::string> StringsFrom(const py::object& strings) {
  const auto list = strings.cast<std::vector<std::string>>();
  return {list.begin(), list.end()};
}

}  // namespace

at::Tensor TensorFrom(py::handle tensor) {
  if (!THPVariable_Check(tensor.ptr())) throw py::type_error("expected a tensor");
  return THPVariable_Unpack(tensor.ptr());
}

py::object ToPython(const at::Tensor& tensor) {
  PyObject* object = THPVariable_Wrap(tensor);
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

at::ScalarType DtypeFrom(py::handle dtype) {
  if (!THPDtype_Check(dtype.ptr())) throw py::type_error("expected a torch.dtype");
  return reinterpret_cast<THPDtype*>(dtype.ptr())->scalar_type;
}

Case CaseFrom(py::handle description) {
  Case converted{.name = description.attr("name").cast<std::string>(),
                 .dtypes = DtypesFrom(description.attr("dtypes")),
                 .devices = StringsFrom(description.attr("devices")),
                 .error = description.attr("raises").cast<std::optional<std::string>>()};
  for (const auto& [name, value] : description.attr("sizes").cast<py::dict>()) {
    converted.sizes.push_back({name.cast<std::string>(), value.cast<int64_t>()});
  }
  for (const py::handle issue : description.attr("known_issues")) {
    const std::vector<at::ScalarType> dtypes = DtypesFrom(issue.attr("dtypes"));
    converted.known_issues.push_back({issue.attr("about").cast<std::string>(),
                                      StringsFrom(issue.attr("checks")),
                                      {dtypes.begin(), dtypes.end()},
                                      StringsFrom(issue.attr("devices"))});
  }
  converted.build = [build = Shared(description.attr("build"))](const Setting& setting) {
    const py::gil_scoped_acquire gil;
    return InstanceFrom((*build)(py::cast(setting), ToPython(setting.dtype)));
  };
  return converted;
}

Subject SubjectFrom(py::handle description) {
  Subject subject{.name = description.attr("name").cast<std::string>(),
                  .default_dtypes = DtypesFrom(description.attr("dtypes"))};
  for (const py::handle one : description.attr("cases")) subject.cases.push_back(CaseFrom(one));
  return subject;
}

std::string DescribePythonError(const std::exception& error) {
  const py::gil_scoped_acquire gil;
  std::optional<py::error_already_set> raised;
  if (const auto* direct = dynamic_cast<const py::error_already_set*>(&error)) {
    raised = *direct;
  } else if (const auto* in_backward = dynamic_cast<const python_error*>(&error)) {
    python_error(*in_backward).restore();
    if (PyErr_Occurred() != nullptr) raised.emplace();
  }
  if (!raised) return "";
  if (raised->matches(PyExc_KeyboardInterrupt)) throw Interrupted();
  const py::object trace = raised->trace() ? raised->trace() : py::none();
  return py::module_::import("gradgate._tracebacks")
      .attr("describe")(raised->value(), trace)
      .cast<std::string>();
}

}  // namespace gradgate::python
