#include "kernels/rnn/lstm_loops.h"

namespace gradgate::rnn {
namespace {

State Gated(const Tensor& sum, const Tensor& before, const Normalize& normalize = {}) {
  const Tensors gates = sum.chunk(4, 1);
  Tensor c = gates[1].sigmoid() * before + gates[0].sigmoid() * gates[2].tanh();
  if (normalize) c = normalize(c, 2);
  return {gates[3].sigmoid() * c.tanh(), c};
}

State Cell(const CellWeights& w, const Tensor& x, const State& state) {
  return Gated(x.mm(w.input.t()) + state.h.mm(w.hidden.t()) + w.input_bias + w.hidden_bias,
               state.c);
}

template <typename Advance>
Unrolled Scan(const Tensor& x, State state, Advance advance) {
  Tensors steps = x.unbind();
  for (Tensor& step : steps) {
    state = advance(step, state);
    step = state.h;
  }
  return {Stack(steps), state};
}

}  // namespace

Unrolled CellLoop(const CellWeights& weights, const Tensor& x, State state) {
  return Scan(x, std::move(state),
              [&](const Tensor& input, const State& s) { return Cell(weights, input, s); });
}

Unrolled SimpleLoop(const CellWeights& weights, const Tensor& x, State state) {
  for (const Tensor& input : x.unbind()) state = Cell(weights, input, state);
  return {{}, state};
}

Unrolled PremulLoop(const CellWeights& weights, const Tensor& x, State state) {
  return Scan(Tensor(Functional("linear")({x, weights.input})), std::move(state),
              [&](const Tensor& input_product, const State& s) {
                return Gated(input_product + s.h.mm(weights.hidden.t()) + weights.input_bias +
                                 weights.hidden_bias,
                             s.c);
              });
}

Unrolled PremulBiasLoop(const CellWeights& weights, const Tensor& x, State state) {
  return Scan(
      Tensor(Functional("linear")({x, weights.input, weights.input_bias + weights.hidden_bias})),
      std::move(state), [&](const Tensor& input_product, const State& s) {
        return Gated(input_product.Call("addmm", {s.h, weights.hidden.t()}), s.c);
      });
}

Unrolled LayerNormLoop(const Normalize& normalize, const CellWeights& weights, const Tensor& x,
                       State state) {
  return Scan(x, std::move(state), [&](const Tensor& input, const State& s) {
    return Gated(
        normalize(input.mm(weights.input.t()), 0) + normalize(s.h.mm(weights.hidden.t()), 1), s.c,
        normalize);
  });
}

Unrolled Layered(const Loop& loop, const reference::Stack& stack, const Tensor& x,
                 const State& initial) {
  Tensor y = x;
  Tensors hs, cs;
  for (int64_t i = 0; const CellWeights& weights : stack.weights) {
    if (i > 0) y = Tensor(Torch("dropout")({y, stack.dropout, /*train=*/true}));
    const auto [output, last] = loop(weights, y, {initial.h.select(0, i), initial.c.select(0, i)});
    y = output;
    hs.push_back(last.h);
    cs.push_back(last.c);
    ++i;
  }
  return {y, {Stack(hs), Stack(cs)}};
}

Unrolled OneByOne(const reference::Stack& stack, const Tensor& x, const State& initial,
                  const Tensor& lengths) {
  const Ints steps = lengths.Method("tolist").AsInts();
  const int64_t batch = x.size(1);
  Tensors sequences = x.chunk(batch, 1), hs = initial.h.chunk(batch, 1),
          cs = initial.c.chunk(batch, 1);
  for (size_t b = 0; b < sequences.size(); ++b) {
    const int64_t length = steps[b];
    const auto [output, last] =
        Layered(CellLoop, stack, sequences[b].narrow(0, 0, length), {hs[b], cs[b]});
    sequences[b] =
        Tensor(Torch("constant_pad_nd")({output, Ints{0, 0, 0, 0, 0, x.size(0) - length}}));
    hs[b] = last.h;
    cs[b] = last.c;
  }
  return {Cat(sequences, 1), {Cat(hs, 1), Cat(cs, 1)}};
}

}  // namespace gradgate::rnn
