#include "engine/checks/autodiff.h"

#include <ATen/functorch/DynamicLayer.h>
#include <ATen/functorch/TensorWrapper.h>
#include <ATen/ops/_make_dual.h>
#include <ATen/ops/_unpack_dual.h>
#include <torch/csrc/autograd/autograd.h>

#include "absl/cleanup/cleanup.h"
#include "engine/checks/flat.h"

namespace gradgate {
namespace {

struct Roots {
  Roots(const Tensors& all_outputs, const Tensors& all_cotangents) {
    for (size_t k = 0; k < all_outputs.size(); ++k) {
      if (!all_cotangents[k].defined() || !all_outputs[k].requires_grad()) continue;
      outputs.push_back(all_outputs[k]);
      cotangents.push_back(all_cotangents[k]);
    }
  }

  Tensors outputs;
  Tensors cotangents;
};

// libtorch has one level of dual numbers, which nested calls share.
thread_local int forward_depth = 0;

at::Tensor Unwrapped(const at::Tensor& tensor, int64_t layer) {
  const auto* wrapper = tensor.defined() ? at::functorch::maybeGetTensorWrapper(tensor) : nullptr;
  return wrapper != nullptr && wrapper->level() == layer ? wrapper->value() : tensor;
}

}  // namespace

Tensors PullBack(const Tensors& outputs, const Tensors& cotangents, const Tensors& inputs,
                 Graph graph) {
  const Roots roots(outputs, cotangents);
  if (roots.outputs.empty() || inputs.empty()) return Tensors(inputs.size());
  return torch::autograd::grad(roots.outputs, inputs, roots.cotangents, graph != Graph::kFree,
                               graph == Graph::kDifferentiable, /*allow_unused=*/true);
}

Tensors PullBackIntoLeaves(const Tensors& outputs, const Tensors& cotangents, const Tensors& leaves,
                           Graph graph) {
  Tensors gradients(leaves.size());
  const auto swap = [&] {
    for (size_t i = 0; i < leaves.size(); ++i) std::swap(leaves[i].mutable_grad(), gradients[i]);
  };
  {
    swap();
    const absl::Cleanup restore = swap;
    const Roots roots(outputs, cotangents);
    torch::autograd::backward(roots.outputs, roots.cotangents, graph != Graph::kFree);
  }
  return gradients;
}

Pushed PushForward(const Function& function, Tensors inputs, const Tensors& tangents,
                   bool nestable) {
  const int64_t layer = nestable ? at::functorch::initAndPushDynamicLayer(
                                       at::functorch::TransformType::Jvp, {}, {}, {},
                                       /*prev_fwd_grad_mode=*/true)
                                 : 0;
  const absl::Cleanup pop = [&] {
    if (nestable) at::functorch::popDynamicLayerAndDeleteMetadata();
  };
  if (forward_depth == 0) torch::autograd::forward_ad::enter_dual_level();
  ++forward_depth;
  const absl::Cleanup leave = [] {
    if (--forward_depth == 0) torch::autograd::forward_ad::exit_dual_level(0);
  };

  for (size_t i = 0; i < inputs.size(); ++i) {
    if (tangents[i].defined()) {
      inputs[i] = at::_make_dual(inputs[i], tangents[i], 0);
    } else if (nestable) {
      // Within a layer, only tensors made there may be written to.
      inputs[i] = inputs[i].clone();
    }
  }
  Pushed pushed;
  for (const at::Tensor& output : function(inputs)) {
    const auto [primal, tangent] =
        Inexact(output) ? at::_unpack_dual(output, 0) : std::tuple(output, at::Tensor());
    pushed.outputs.push_back(Unwrapped(primal, layer));
    pushed.tangents.push_back(Unwrapped(tangent, layer));
  }
  return pushed;
}

}  // namespace gradgate
