#include "kernels/reference/recurrent.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "kernels/reference/activations.h"
#include "kernels/reference/linear.h"

namespace gradgate::reference {
namespace {

State OrZeros(Cell cell, const CellWeights& weights, const Tensor& x, State state) {
  if (state.h.defined()) return state;
  const auto zeros = [&](int64_t features) {
    Ints shape = x.sizes().vec();
    shape.back() = features;
    return x.new_zeros(shape);
  };
  return {zeros(weights.hidden.size(1)),
          cell == Cell::kLstm ? zeros(weights.hidden.size(0) / 4) : Tensor()};
}

// `live` is [time, batch, 1].
Unrolled Scan(Cell cell, const CellWeights& weights, const Tensor& x, const Tensor& live,
              const State& initial, bool backwards) {
  const std::vector<Tensor> inputs = x.unbind();
  std::vector<Tensor> outputs(inputs.size());
  State state = OrZeros(cell, weights, inputs[0], initial);
  for (int64_t i = 0; i < x.size(0); ++i) {
    const int64_t t = backwards ? x.size(0) - 1 - i : i;
    const State next = Step(cell, weights, inputs[t], state);
    outputs[t] = next.h;
    state.h = at::where(live[t], next.h, state.h);
    if (next.c.defined()) state.c = at::where(live[t], next.c, state.c);
  }
  return {at::where(live, at::stack(outputs), 0), state};
}

// Random numbers go to the live steps in packed order: by time, and the longest sequence first.
Tensor DropLive(const Tensor& x, const Tensor& live, double p) {
  if (p == 0) return x;
  const Tensor order =
      live.sum(at::IntArrayRef{0, 2}).argsort(/*stable=*/true, 0, /*descending=*/true);
  const Tensor rows = (Iota(x.size(0), x).unsqueeze(1) * x.size(1) + order)
                          .masked_select(live.squeeze(2).index_select(1, order));
  const Tensor flat = x.flatten(0, 1);
  return flat.index_copy(0, rows, Dropout(flat.index_select(0, rows), p)).view_as(x);
}

}  // namespace

State Step(Cell cell, const CellWeights& weights, const Tensor& x, State state) {
  state = OrZeros(cell, weights, x, std::move(state));
  const Tensor seen = Linear(x, weights.input, weights.input_bias);
  const Tensor recalled = Linear(state.h, weights.hidden, weights.hidden_bias);
  if (cell == Cell::kTanh) return {Tanh(seen + recalled)};
  if (cell == Cell::kRelu) return {Positive(seen + recalled)};
  if (cell == Cell::kGru) {
    const std::vector<Tensor> gates = Sigmoid(seen + recalled).chunk(3, -1);
    const Tensor fresh = Tanh(seen.chunk(3, -1)[2] + gates[0] * recalled.chunk(3, -1)[2]);
    return {(1 - gates[1]) * fresh + gates[1] * state.h};
  }
  const Tensor sum = seen + recalled;
  const std::vector<Tensor> gates = Sigmoid(sum).chunk(4, -1);
  const Tensor c = gates[1] * state.c + gates[0] * Tanh(sum.chunk(4, -1)[2]);
  const Tensor h = gates[3] * Tanh(c);
  return {weights.projection.defined() ? Linear(h, weights.projection) : h, c};
}

Unrolled Unroll(const Stack& stack, const Tensor& x, const State& initial, const Tensor& lengths) {
  const Tensor time = Iota(x.size(0), x).view({-1, 1, 1}).expand({-1, x.size(1), 1});
  const Tensor live = lengths.defined() ? time < lengths.unsqueeze(1) : time >= 0;
  const int64_t directions = stack.bidirectional ? 2 : 1;
  Tensor y = x;
  std::vector<Tensor> hs, cs;
  for (int64_t first = 0; first < std::ssize(stack.weights); first += directions) {
    if (first > 0) y = DropLive(y, live, stack.dropout);
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      const auto own = [i](const Tensor& all) { return all.defined() ? all[i] : all; };
      const auto [output, state] =
          Scan(stack.cell, stack.weights[i], y, live, {own(initial.h), own(initial.c)}, i > first);
      outputs.push_back(output);
      hs.push_back(state.h);
      if (state.c.defined()) cs.push_back(state.c);
    }
    y = at::cat(outputs, -1);
  }
  return {y, {at::stack(hs), cs.empty() ? Tensor() : at::stack(cs)}};
}

Unrolled UnrollNormalized(const CellWeights& weights, const std::array<Norm, 3>& norms,
                          const Tensor& x, State state) {
  std::vector<Tensor> outputs;
  for (const Tensor& seen : LayerNorm(Linear(x, weights.input), 1, norms[0]).unbind()) {
    const Tensor sum = seen + LayerNorm(Linear(state.h, weights.hidden), 1, norms[1]);
    const std::vector<Tensor> gates = Sigmoid(sum).chunk(4, -1);
    state.c = LayerNorm(gates[1] * state.c + gates[0] * Tanh(sum.chunk(4, -1)[2]), 1, norms[2]);
    outputs.push_back(state.h = gates[3] * Tanh(state.c));
  }
  return {at::stack(outputs), state};
}

}  // namespace gradgate::reference
