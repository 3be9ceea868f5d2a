// The time loop of one layer in one direction, forward and backward, on any Device.
//
// Only the product with W_hh is taken step by step. Those with the input, and all that give the
// weights' gradients, are taken for many steps at once.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <vector>

#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

struct Layer {
  Cell cell = Cell::kTanh;
  // The number of rows of each time step. Not empty, and never rising.
  std::vector<int64_t> batch_sizes;
  bool reverse = false;

  // In the order in which they run.
  std::vector<Step> Steps() const;
};

// The input is [rows, features], and a state [batch, features]. The last five may be undefined.
enum Operand { kInput, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kWeightHr, kH, kC, kOperands };
using Operands = std::array<at::Tensor, kOperands>;

// Or their gradients, which may be undefined. `c` is an LSTM's.
struct Results {
  at::Tensor output, h, c;
};

// What forward keeps for backward, as Tape describes it.
struct Kept {
  at::Tensor gates, states, cells, unprojected;
};

// Neither validates its arguments, which are all float or all double, on one device, with at least
// one row.
Results Forward(const Layer& layer, const Operands& operands, Kept& kept);
Operands Backward(const Layer& layer, const Operands& operands, const Kept& kept,
                  const Results& gradients, const std::array<bool, kOperands>& wanted);

}  // namespace gradgate::rnn
