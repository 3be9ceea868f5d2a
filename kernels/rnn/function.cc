#include "kernels/rnn/function.h"

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/cat.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

#include "kernels/reference/recurrent.h"

namespace gradgate::rnn {
namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using Tensors = std::vector<Tensor>;
using Wanted = std::array<bool, kOperands>;

// Its memory holds all there is to it.
bool Plain(const Tensor& tensor) {
  return !tensor.defined() || (!at::isTensorSubclassLike(tensor) && !tensor._fw_grad(0).defined() &&
                               (tensor.is_cpu() || tensor.is_cuda()) && !tensor.is_complex() &&
                               !tensor.is_neg() && !tensor._is_zerotensor());
}

Results StepByStep(const Layer& layer, const Operands& in) {
  const bool lstm = layer.cell == Cell::kLstm;
  const auto or_zeros = [&](const Tensor& state, int64_t features) {
    return state.defined() ? state : in[kInput].new_zeros({layer.batch_sizes[0], features});
  };
  Tensor h = or_zeros(in[kH], in[kWeightHh].size(1));
  Tensor c = lstm ? or_zeros(in[kC], in[kWeightHh].size(0) / GatesOf(layer.cell)) : Tensor();
  Tensors rows = in[kInput].split_with_sizes(layer.batch_sizes);
  for (size_t t = 0; t < rows.size(); ++t) {
    Tensor& x = rows[layer.reverse ? rows.size() - 1 - t : t];
    const int64_t count = x.size(0);
    const reference::State next = reference::Step(
        layer.cell, {in[kWeightIh], in[kWeightHh], in[kBiasIh], in[kBiasHh], in[kWeightHr]}, x,
        {h.slice(0, 0, count), lstm ? c.slice(0, 0, count) : c});
    x = next.h;
    h = at::cat({next.h, h.slice(0, count)});
    if (lstm) c = at::cat({next.c, c.slice(0, count)});
  }
  return {at::cat(rows), h, c};
}

Operands StepByStepBackward(const Layer& layer, Operands operands, const Tensors& upstream,
                            const Wanted& wanted) {
  const bool create_graph = at::GradMode::is_enabled();
  const at::AutoGradMode recording(true);
  Tensors inputs, outputs, cotangents;
  for (size_t i = 0; i < operands.size(); ++i) {
    // An alias, because one operand may have been computed from another.
    if (wanted[i]) inputs.push_back(operands[i] = operands[i].alias());
  }
  const auto [output, h, c] = StepByStep(layer, operands);
  for (size_t k = 0; k < upstream.size(); ++k) {
    if (!upstream[k].defined()) continue;
    outputs.push_back(std::array{output, h, c}.at(k));
    cotangents.push_back(upstream[k]);
  }
  const Tensors found = torch::autograd::grad(outputs, inputs, cotangents, create_graph,
                                              create_graph, /*allow_unused=*/true);
  Operands gradients;
  for (size_t i = 0, next = 0; i < operands.size(); ++i) {
    if (wanted[i]) gradients[i] = found[next++];
  }
  return gradients;
}

struct FusedRecurrence : torch::autograd::Function<FusedRecurrence> {
  // `present` is those of `operands` that are defined. Autograd sees only it.
  static Tensors forward(AutogradContext* context, const Layer& layer, const Operands& operands,
                         at::TensorList /*present*/) {
    Kept kept;
    const auto [output, h, c] = Forward(layer, operands, kept);
    Tensors saved(operands.begin(), operands.end());
    saved.insert(saved.end(), {kept.gates, kept.states, kept.cells, kept.unprojected});
    context->save_for_backward(std::move(saved));
    context->saved_data["cell"] = static_cast<int64_t>(layer.cell);
    context->saved_data["batch_sizes"] = layer.batch_sizes;
    context->saved_data["reverse"] = layer.reverse;
    context->set_materialize_grads(false);
    return c.defined() ? Tensors{output, h, c} : Tensors{output, h};
  }

  static Tensors backward(AutogradContext* context, Tensors upstream) {
    const Layer layer{static_cast<Cell>(context->saved_data["cell"].toInt()),
                      context->saved_data["batch_sizes"].toIntVector(),
                      context->saved_data["reverse"].toBool()};
    const Tensors saved = context->get_saved_variables();
    Operands operands;
    Wanted wanted{};
    for (size_t i = 0, edge = 0; i < operands.size(); ++i) {
      operands[i] = saved[i];
      wanted[i] = saved[i].defined() && context->needs_input_grad(edge++);
    }
    upstream.resize(3);
    Operands gradients;
    if (std::ranges::none_of(upstream, &Tensor::defined)) {
      // All stay undefined.
    } else if (at::GradMode::is_enabled() || !std::ranges::all_of(upstream, Plain)) {
      gradients = StepByStepBackward(layer, operands, upstream, wanted);
    } else {
      // A hook on saved tensors may have given them other strides.
      const auto kept = [&](size_t k) {
        const Tensor& tensor = saved[kOperands + k];
        return tensor.defined() ? tensor.contiguous() : tensor;
      };
      gradients = Backward(layer, operands, {kept(0), kept(1), kept(2), kept(3)},
                           {upstream[0], upstream[1], upstream[2]}, wanted);
    }
    // None for `layer` and `operands`.
    Tensors returned(2);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].defined()) returned.push_back(gradients[i]);
    }
    return returned;
  }
};

}  // namespace

Results Differentiable(const Layer& layer, const Operands& operands) {
  if (operands[kInput].numel() == 0 || !std::ranges::all_of(operands, Plain))
    return StepByStep(layer, operands);
  Tensors present;
  std::ranges::copy_if(operands, std::back_inserter(present), &Tensor::defined);
  Tensors results = FusedRecurrence::apply(layer, operands, at::TensorList(present));
  results.resize(3);
  return {results[0], results[1], results[2]};
}

}  // namespace gradgate::rnn
