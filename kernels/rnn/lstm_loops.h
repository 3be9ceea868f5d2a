// Common ways to write an LSTM in PyTorch's operators, to compare the fused kernels with.
// Needs the GIL.
#pragma once

#include <functional>

#include "kernels/reference/recurrent.h"

namespace gradgate::rnn {

using reference::CellWeights;
using reference::State;
using reference::Unrolled;

// One layer in one direction. `x` is [time, batch, features], and the state [batch, hidden].
using Loop = std::function<Unrolled(const CellWeights&, const Tensor& x, State)>;

// Both products at each step.
Unrolled CellLoop(const CellWeights& weights, const Tensor& x, State state);
// The same, keeping only the last state.
Unrolled SimpleLoop(const CellWeights& weights, const Tensor& x, State state);
// The input's product for all steps at once.
Unrolled PremulLoop(const CellWeights& weights, const Tensor& x, State state);
// The same, with both biases added to that product.
Unrolled PremulBiasLoop(const CellWeights& weights, const Tensor& x, State state);

// Normalises each product, and the new c: `normalize(value, 0, 1 or 2)`. It has no biases.
using Normalize = std::function<Tensor(const Tensor&, int which)>;
Unrolled LayerNormLoop(const Normalize& normalize, const CellWeights& weights, const Tensor& x,
                       State state);

// Layer after layer, with dropout between them. States are [layers, batch, hidden].
Unrolled Layered(const Loop& loop, const reference::Stack& stack, const Tensor& x,
                 const State& initial);

// Each sequence by itself, for as many steps as `lengths` says. Outputs are padded with zeros.
Unrolled OneByOne(const reference::Stack& stack, const Tensor& x, const State& initial,
                  const Tensor& lengths);

}  // namespace gradgate::rnn
