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

// The operator's name, and then its arguments in the order of its schema.
enum Position {
  kName,
  kSequences,
  kWeights,
  kState,
  kBatchSizes,
  kLayers,
  kBiases,
  kBidirectional,
  kDropout
};

// The dispatcher leaves out the last arguments if they have their default values.
py::Object StackFromPython(const py::Objects& arguments) {
  const auto given = [&](size_t position) { return position < arguments.size(); };
  StackOptions options{.cell = CellNamed(arguments.at(kName).AsString())};
  if (given(kLayers)) options.layers = arguments[kLayers].AsInt();
  if (given(kBiases)) options.biases = arguments[kBiases].AsBool();
  if (given(kBidirectional)) options.bidirectional = arguments[kBidirectional].AsBool();
  if (given(kDropout)) options.dropout = arguments[kDropout].AsDouble();
  return RunStack(options, Tensor(arguments.at(kSequences)), TensorsOf(arguments.at(kWeights)),
                  TensorsOf(arguments.at(kState)),
                  given(kBatchSizes) ? Tensor(arguments[kBatchSizes]) : Tensor());
}

}  // namespace

void Export(const py::Object& module) {
  module.SetAttr("rnn_stack", py::Function(StackFromPython));
  module.SetAttr("rnn_forward", py::Function(FunctionForward));
  module.SetAttr("rnn_backward", py::Function(FunctionBackward));
}

}  // namespace gradgate::rnn
