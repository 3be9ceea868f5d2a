#include "engine/catalog/with_backward.h"

#include <span>

namespace gradgate::catalog {
namespace {

// Before its tensors, the Function takes the two passes as Python callables.
constexpr int kPasses = 2;

py::Object Callable(TensorFunction function) {
  return py::Function([function = std::move(function)](const py::Objects& arguments) {
    return function(Tensors(arguments.begin(), arguments.end()));
  });
}

// Takes the context, the passes and the tensors.
py::Object ForwardMethod(const py::Objects& arguments) {
  const py::Object &context = arguments[0], &forward = arguments[1], &backward = arguments[2];
  const auto tensors = std::span(arguments).subspan(1 + kPasses);
  context.Attr("save_for_backward").Apply(tensors, {});
  context.SetAttr("formula", backward);
  return Tensor(forward.Apply(tensors, {}).Item(0)).clone();
}

// Takes the context and the upstream gradient.
py::Object BackwardMethod(const py::Objects& arguments) {
  const py::Object &context = arguments[0], &upstream = arguments[1];
  py::Objects operands = context.Attr("saved_tensors").Items();
  const size_t tensors = operands.size();
  operands.push_back(upstream);
  py::Objects gradients = context.Attr("formula").Apply(operands, {}).Items();
  gradients.resize(tensors);
  gradients.insert(gradients.begin(), kPasses, py::Object());
  return py::Import("builtins", "tuple")({gradients});
}

py::Object NewFunctionClass() {
  const py::Object& base = py::Import("torch.autograd", "Function");
  const py::Object& method = py::Import("builtins", "staticmethod");
  return base.Type()({"ReplacedBackward", py::Tuple({base}),
                      py::Dict({{"__module__", "gradgate"},
                                {"forward", method({py::Function(ForwardMethod)})},
                                {"backward", method({py::Function(BackwardMethod)})}})});
}

}  // namespace

TensorFunction WithBackward(TensorFunction forward, TensorFunction backward) {
  static const auto& apply = *new py::Object(NewFunctionClass().Attr("apply"));
  return [passes = py::Objects{Callable(std::move(forward)), Callable(std::move(backward))}](
             const Tensors& tensors) {
    py::Objects arguments = passes;
    arguments.insert(arguments.end(), tensors.begin(), tensors.end());
    return Tensors{Tensor(apply.Apply(arguments, {}))};
  };
}

}  // namespace gradgate::catalog
