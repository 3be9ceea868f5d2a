#include "kernels/rnn/module.h"

#include <stdexcept>
#include <string>

#include "kernels/rnn/function.h"
#include "kernels/rnn/stack.h"

namespace gradgate::rnn {
namespace {

Cell CellNamed(const std::string& name) {
  if (name == "lstm") return Cell::kLstm;
  if (name == "gru") return Cell::kGru;
  if (name == "rnn_tanh") return Cell::kTanh;
  if (name == "rnn_relu") return Cell::kRelu;
  throw std::invalid_argument("there is no recurrent operator named " + name);
}

// The operator's name, and then all of its arguments in the order of its schema.
py::Object StackFromPython(const py::Objects& arguments) {
  auto next = [&, i = size_t{0}]() mutable -> const py::Object& { return arguments.at(i++); };
  const Cell cell = CellNamed(next().AsString());
  const Tensor input(next());
  const Tensors weights = TensorsOf(next()), state = TensorsOf(next());
  const Tensor batch_sizes(next());
  const StackOptions options{.cell = cell,
                             .layers = next().AsInt(),
                             .biases = next().AsBool(),
                             .bidirectional = next().AsBool(),
                             .dropout = next().AsDouble()};
  return RunStack(options, input, weights, state, batch_sizes);
}

}  // namespace

void Export(const py::Object& module) {
  module.SetAttr("rnn_stack", py::Function(StackFromPython));
  module.SetAttr("rnn_forward", py::Function(FunctionForward));
  module.SetAttr("rnn_backward", py::Function(FunctionBackward));
}

}  // namespace gradgate::rnn
