// The time loop of one layer in one direction, forward and backward, on the CPU or on CUDA.
//
// Only the product with W_hh is taken step by step. Those with the input, and all that give the
// weights' gradients, are taken for many steps at once.
//
// Needs the GIL, and releases it while the CPU computes. Autograd's recording must be off.
#pragma once

#include <array>

#include "engine/tensor/tensor.h"
#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

struct Layer {
  Cell cell = Cell::kTanh;
  // For a packed input, the number of rows of each time step, which never rises. Otherwise empty.
  Ints batch_sizes;
  bool reverse = false;
};

// The input is [time, batch, features], or [rows, features] if it is packed. A state is
// [1, batch, features]. The last five may be undefined.
enum Role { kInput, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kWeightHr, kH, kC, kRoles };
using Operands = std::array<Tensor, kRoles>;
// Which operands need a gradient.
using Wanted = std::array<bool, kRoles>;

// The results, shaped like the input and the states; or their gradients, which may be undefined.
// Only an LSTM has `c`.
struct Results {
  Tensor output, h, c;
};

// Neither validates its arguments, which are all float or all double, on one device, and not empty.
// `tape` is one flat tensor with all the arrays of a Tape that Backward needs.
Results Forward(const Layer& layer, const Operands& operands, Tensor& tape);
Operands Backward(const Layer& layer, const Operands& operands, const Tensor& tape,
                  const Results& upstream, const Wanted& wanted);

}  // namespace gradgate::rnn
