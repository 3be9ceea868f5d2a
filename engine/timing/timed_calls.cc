#include "engine/timing/timed_calls.h"

#include <memory>

namespace gradgate::timing {
namespace {

// What _timing.Timed takes as its function.
py::Object ForPython(const Function& function) {
  const auto flat = std::make_shared<const TensorFunction>(Unwrap(function));
  const auto* python = flat->target<PythonFunction>();
  if (python != nullptr &&
      python->callable.IsInstance(py::Import("gradgate._flat", "FlatFunction"))) {
    return python->callable;
  }
  return py::Function([flat](const py::Objects& given) {
    return py::Function([flat, arguments = TensorsOf(given[0])](const py::Objects&) -> py::Object {
      return (*flat)(arguments);
    });
  });
}

}  // namespace

TimedCalls::TimedCalls(const Function& function, const Tensors& cotangents, bool reentrant)
    : timed_(
          py::Import("gradgate._timing", "Timed")({ForPython(function), cotangents, reentrant})) {}

void TimedCalls::Run(v1::Phase phase, const std::vector<Inputs>& inputs,
                     const std::function<void(const py::Objects&)>& use) const {
  py::Objects arguments, leaves;
  for (const Inputs& one : inputs) {
    arguments.emplace_back(one.arguments);
    leaves.emplace_back(one.leaves);
  }
  const py::Object callback = py::Function([&](const py::Objects& given) {
    use(given[0].Items());
    return py::Object();
  });
  timed_.Method("run", {arguments, leaves, phase != v1::PHASE_BACKWARD, phase != v1::PHASE_FORWARD,
                        callback});
}

TimedCalls::Results TimedCalls::Call(v1::Phase phase, const Inputs& inputs) const {
  py::Object result;
  Run(phase, {inputs}, [&](const py::Objects& calls) { result = calls[0](); });
  if (phase == v1::PHASE_FORWARD) {
    return {TensorsOf(py::Import("gradgate._structure", "tensors_in")({result}))};
  }
  return {TensorsOf(result.Item(0)), TensorsOf(result.Item(1))};
}

}  // namespace gradgate::timing
