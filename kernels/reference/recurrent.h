// Recurrent cells, and stacks of them over whole or ragged sequences.
#pragma once

#include <array>

#include "kernels/reference/cell.h"
#include "kernels/reference/norms.h"

namespace gradgate::reference {

struct CellWeights {
  Tensor input, hidden, input_bias, hidden_bias;
  // An LSTM's, if it has one.
  Tensor projection;
};

struct State {
  Tensor h;
  // An LSTM's.
  Tensor c;
};

// An absent state is zeros.
State Step(Cell cell, const CellWeights& weights, const Tensor& x, State state);

struct Stack {
  Cell cell = Cell::kTanh;
  // By layer, then by direction.
  std::vector<CellWeights> weights;
  bool bidirectional = false;
  // Between layers.
  double dropout = 0;
};

struct Unrolled {
  Tensor output;
  State state;
};

// x is [time, batch, feature], and a state [layer·direction, batch, feature]. With `lengths`, each
// sequence ends at its own, as a packed one does, and its output is zero from there on.
Unrolled Unroll(const Stack& stack, const Tensor& x, const State& initial,
                const Tensor& lengths = {});

// One layer of an LSTM that normalises the input's product, the state's, and each new c.
Unrolled UnrollNormalized(const CellWeights& weights, const std::array<Norm, 3>& norms,
                          const Tensor& x, State state);

}  // namespace gradgate::reference
