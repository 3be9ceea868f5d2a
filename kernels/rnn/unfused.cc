#include "kernels/rnn/unfused.h"

#include "kernels/reference/recurrent.h"

namespace gradgate::rnn {
namespace {

// The rows of the sequences that are running.
Tensor Head(const Tensor& state, int64_t count) {
  return state.defined() && state.size(0) > count ? state.slice(0, 0, count) : state;
}

// `state`, with its first rows replaced by `head`.
Tensor WithHead(const Tensor& state, const Tensor& head) {
  if (!state.defined() || state.size(0) == head.size(0)) return head;
  return Cat({head, state.slice(0, head.size(0))});
}

}  // namespace

Results UnfusedForward(const Layer& layer, const Operands& operands) {
  const auto& [input, w_ih, w_hh, b_ih, b_hh, w_hr, first_h, first_c] = operands;
  const bool lstm = layer.cell == Cell::kLstm, packed = !layer.batch_sizes.empty();
  Tensors rows =
      packed ? TensorsOf(input.Method("split_with_sizes", {layer.batch_sizes})) : input.unbind();
  const auto or_zeros = [&](const Tensor& state, int64_t features) {
    return state.defined() ? state.squeeze(0) : input.new_zeros({rows[0].size(0), features});
  };
  Tensor h = or_zeros(first_h, w_hh.size(1));
  Tensor c = lstm ? or_zeros(first_c, w_hh.size(0) / GatesOf(layer.cell)) : Tensor();
  for (size_t t = 0; t < rows.size(); ++t) {
    Tensor& x = rows[layer.reverse ? rows.size() - 1 - t : t];
    const int64_t count = x.size(0);
    const reference::State next = reference::Step(layer.cell, {w_ih, w_hh, b_ih, b_hh, w_hr}, x,
                                                  {Head(h, count), Head(c, count)});
    x = next.h;
    h = WithHead(h, next.h);
    c = WithHead(c, next.c);
  }
  // Stack copies, so a caller may change a last state in place without breaking backward.
  return {packed ? Cat(rows) : Stack(rows), Stack({h}), lstm ? Stack({c}) : c};
}

Operands UnfusedBackward(const Layer& layer, Operands operands, const Results& upstream,
                         const Wanted& wanted) {
  const bool create_graph = GradMode::enabled();
  const GradMode recording(true);
  Tensors inputs, outputs, cotangents;
  for (size_t i = 0; i < kRoles; ++i) {
    // A view, because one operand may have been computed from another.
    if (wanted[i]) inputs.push_back(operands[i] = operands[i].Call("view_as", {operands[i]}));
  }
  const Results results = UnfusedForward(layer, operands);
  for (const auto part : {&Results::output, &Results::h, &Results::c}) {
    if (!(upstream.*part).defined() || !(results.*part).requires_grad()) continue;
    outputs.push_back(results.*part);
    cotangents.push_back(upstream.*part);
  }
  if (outputs.empty()) return {};
  const Tensors found = TensorsOf(py::Import("torch.autograd", "grad")(
      {outputs, inputs, cotangents}, {{"create_graph", create_graph}, {"allow_unused", true}}));
  Operands gradients;
  for (size_t i = 0, next = 0; i < kRoles; ++i) {
    if (wanted[i]) gradients[i] = found[next++];
  }
  return gradients;
}

}  // namespace gradgate::rnn
