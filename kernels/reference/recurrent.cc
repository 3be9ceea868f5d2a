#include "kernels/reference/recurrent.h"

#include "kernels/reference/activations.h"
#include "kernels/reference/linear.h"

namespace gradgate::reference {
namespace {

State OrZeros(Cell cell, const CellWeights& weights, const Tensor& x, State state) {
  if (state.h.defined()) return state;
  const auto zeros = [&](int64_t features) {
    Ints shape = x.sizes();
    shape.back() = features;
    return x.new_zeros(shape);
  };
  return {zeros(weights.hidden.size(1)),
          cell == Cell::kLstm ? zeros(weights.hidden.size(0) / 4) : Tensor()};
}

// `live` [time, batch, 1] is true until each sequence ends. If absent, all have the full length.
Unrolled Scan(Cell cell, const CellWeights& weights, const Tensor& x, const Tensor& live,
              const State& initial, bool backwards) {
  const Tensors inputs = x.unbind();
  Tensors outputs(inputs.size());
  State state = OrZeros(cell, weights, inputs[0], initial);
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const int64_t t = backwards ? std::ssize(inputs) - 1 - i : i;
    const State next = Step(cell, weights, inputs[t], state);
    outputs[t] = next.h;
    const auto kept = [&](const Tensor& fresh, const Tensor& old) {
      return live.defined() && fresh.defined() ? Where(live.select(0, t), fresh, old) : fresh;
    };
    state = {kept(next.h, state.h), kept(next.c, state.c)};
  }
  const Tensor output = gradgate::Stack(outputs);
  return {live.defined() ? Where(live, output, 0) : output, state};
}

// Random numbers go to the live steps in packed order: by time, and the longest sequence first.
Tensor DropLive(const Tensor& x, const Tensor& live, double p) {
  if (p == 0 || !live.defined()) return Dropout(x, p);
  const Tensor order =
      live.sum(Ints{0, 2}).Call("argsort", {}, {{"stable", true}, {"descending", true}});
  const Tensor rows = (Iota(x.size(0), x).unsqueeze(1) * x.size(1) + order)
                          .Call("masked_select", {live.squeeze(2).index_select(1, order)});
  const Tensor flat = x.flatten(0, 1);
  return flat.Call("index_copy", {0, rows, Dropout(flat.index_select(0, rows), p)}).reshape_as(x);
}

}  // namespace

State Step(Cell cell, const CellWeights& weights, const Tensor& x, State state) {
  state = OrZeros(cell, weights, x, std::move(state));
  const Tensor from_input = Linear(x, weights.input, weights.input_bias);
  const Tensor from_state = Linear(state.h, weights.hidden, weights.hidden_bias);
  if (cell == Cell::kTanh) return {Tanh(from_input + from_state)};
  if (cell == Cell::kRelu) return {Positive(from_input + from_state)};
  if (cell == Cell::kGru) {
    const Tensors gates = Sigmoid(from_input + from_state).chunk(3, -1);
    const Tensor fresh = Tanh(from_input.chunk(3, -1)[2] + gates[0] * from_state.chunk(3, -1)[2]);
    return {(1 - gates[1]) * fresh + gates[1] * state.h};
  }
  const Tensor sum = from_input + from_state;
  const Tensors gates = Sigmoid(sum).chunk(4, -1);
  const Tensor c = gates[1] * state.c + gates[0] * Tanh(sum.chunk(4, -1)[2]);
  const Tensor h = gates[3] * Tanh(c);
  return {weights.projection.defined() ? Linear(h, weights.projection) : h, c};
}

Unrolled Unroll(const Stack& stack, const Tensor& x, const State& initial, const Tensor& lengths) {
  const Tensor live =
      lengths.defined() ? Iota(x.size(0), x).view({-1, 1, 1}) < lengths.unsqueeze(1) : Tensor();
  const int64_t directions = stack.bidirectional ? 2 : 1;
  Tensor y = x;
  Tensors hs, cs;
  for (int64_t first = 0; first < std::ssize(stack.weights); first += directions) {
    if (first > 0) y = DropLive(y, live, stack.dropout);
    Tensors outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      const auto own = [i](const Tensor& all) { return all.defined() ? all.select(0, i) : all; };
      const auto [output, state] =
          Scan(stack.cell, stack.weights[i], y, live, {own(initial.h), own(initial.c)}, i > first);
      outputs.push_back(output);
      hs.push_back(state.h);
      if (state.c.defined()) cs.push_back(state.c);
    }
    y = Cat(outputs, -1);
  }
  return {y, {gradgate::Stack(hs), cs.empty() ? Tensor() : gradgate::Stack(cs)}};
}

Unrolled UnrollNormalized(const CellWeights& weights, const std::array<Norm, 3>& norms,
                          const Tensor& x, State state) {
  Tensors outputs;
  for (const Tensor& from_input : LayerNorm(Linear(x, weights.input), 1, norms[0]).unbind()) {
    const Tensor sum = from_input + LayerNorm(Linear(state.h, weights.hidden), 1, norms[1]);
    const Tensors gates = Sigmoid(sum).chunk(4, -1);
    state.c = LayerNorm(gates[1] * state.c + gates[0] * Tanh(sum.chunk(4, -1)[2]), 1, norms[2]);
    outputs.push_back(state.h = gates[3] * Tanh(state.c));
  }
  return {gradgate::Stack(outputs), state};
}

}  // namespace gradgate::reference
