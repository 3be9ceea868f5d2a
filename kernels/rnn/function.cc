#include "kernels/rnn/function.h"

#include <algorithm>
#include <span>

#include "kernels/rnn/unfused.h"

namespace gradgate::rnn {
namespace {

const py::Object& Private(py::Name name) { return py::Import("gradgate._private", name); }

// Whether each tensor's memory holds its values, and PyTorch need not see what is done with them.
bool ArePlain(std::span<const Tensor> tensors) {
  if (Private("functorch_is_active")().AsBool()) return false;
  const bool forward_mode = Private("forward_ad_level")().AsInt() >= 0;
  return std::ranges::none_of(tensors, [&](const Tensor& tensor) {
    return tensor.defined() &&
           (Private("is_subclass_like")({tensor}).AsBool() ||
            Private("is_zero_tensor")({tensor}).AsBool() || tensor.Method("is_neg").AsBool() ||
            (forward_mode && py::Import("torch.autograd.forward_ad", "unpack_dual")({tensor})
                                 .Attr("tangent")
                                 .defined()));
  });
}

bool HasKernels(const Tensor& input) {
  const Dtype dtype = input.dtype();
  if (dtype != Dtype::kFloat32 && dtype != Dtype::kFloat64) return false;
  // PyTorch for ROCm calls its devices "cuda" too, but has no CUDA version.
  return input.is_cpu() ||
         (input.Attr("is_cuda").AsBool() && py::Import("torch.version", "cuda").defined());
}

py::Object Encode(const Layer& layer) {
  return py::Tuple({static_cast<int>(layer.cell), layer.batch_sizes, layer.reverse});
}

Layer Decode(const py::Object& encoded) {
  const py::Objects fields = encoded.Items();
  return {static_cast<Cell>(fields.at(0).AsInt()), fields.at(1).AsInts(), fields.at(2).AsBool()};
}

// kCount tensors of `objects`, from `first` on.
template <size_t kCount>
std::array<Tensor, kCount> TensorsAt(const py::Objects& objects, size_t first) {
  std::array<Tensor, kCount> tensors;
  for (size_t i = 0; i < kCount; ++i) tensors[i] = Tensor(objects.at(first + i));
  return tensors;
}

// `first`, followed by the operands.
py::Objects Prepend(const py::Object& first, const Operands& operands) {
  py::Objects objects = {first};
  objects.insert(objects.end(), operands.begin(), operands.end());
  return objects;
}

py::Object AsTuple(const py::Objects& objects) {
  return py::Import("builtins", "tuple")({objects});
}

}  // namespace

Results Differentiable(const Layer& layer, const Operands& operands) {
  if (!ArePlain(operands) || !HasKernels(operands[kInput]) || operands[kInput].numel() == 0)
    return UnfusedForward(layer, operands);
  if (!GradMode::enabled()) {
    Tensor unused_tape;
    return Forward(layer, operands, unused_tape);
  }
  const py::Object apply = py::Import("gradgate._recurrent", "FusedRecurrence").Attr("apply");
  const auto [output, h, c] =
      TensorsAt<3>(apply.Apply(Prepend(Encode(layer), operands), {}).Items(), 0);
  return {output, h, c};
}

py::Object FunctionForward(const py::Objects& arguments) {
  const py::Object &context = arguments.at(0), &layer = arguments.at(1);
  const Operands operands = TensorsAt<kRoles>(arguments, 2);
  Tensor tape;
  const auto [output, h, c] = Forward(Decode(layer), operands, tape);
  context.SetAttr("layer", layer);
  context.Attr("save_for_backward").Apply(Prepend(tape, operands), {});
  context.Method("set_materialize_grads", {false});
  return py::Tuple({output, h, c});
}

py::Object FunctionBackward(const py::Objects& arguments) {
  const py::Object& context = arguments.at(0);
  const auto given = TensorsAt<3>(arguments, 1);
  const Results upstream = {given[0], given[1], given[2]};
  const Layer layer = Decode(context.Attr("layer"));
  // In both of these, the operands come after one other item.
  const py::Objects saved = context.Attr("saved_tensors").Items(),
                    needed = context.Attr("needs_input_grad").Items();
  const Operands operands = TensorsAt<kRoles>(saved, 1);
  Wanted wanted;
  for (size_t i = 0; i < kRoles; ++i) wanted[i] = needed.at(1 + i).AsBool();

  Operands gradients;
  if (std::ranges::any_of(given, &Tensor::defined)) {
    gradients = GradMode::enabled() || !ArePlain(given)
                    ? UnfusedBackward(layer, operands, upstream, wanted)
                    : Backward(layer, operands, Tensor(saved[0]), upstream, wanted);
  }
  return AsTuple(Prepend(/*layer's gradient*/ std::nullopt, gradients));
}

}  // namespace gradgate::rnn
