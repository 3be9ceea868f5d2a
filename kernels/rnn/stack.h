// Layers, directions and dropout over dense or packed sequences: what gradgate.nn and the operators
// gradgate::rnn_tanh, rnn_relu, gru and lstm run. Needs the GIL.
#pragma once

#include "engine/tensor/tensor.h"
#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

// The defaults are those of the operators' schema.
struct StackOptions {
  Cell cell = Cell::kTanh;
  int64_t layers = 1;
  bool biases = true;
  bool bidirectional = false;
  // Between layers.
  double dropout = 0;
};

// `input` is [time, batch, features], and `batch_sizes` undefined; or [rows, features], with the
// `batch_sizes` of a packed sequence. `weights` are in the order of torch.nn's parameters, with or
// without projections. `state` is empty for zeros, or h and then an LSTM's c, each
// [layers·directions, batch, features]. Returns the output, followed by the last state. Throws
// std::runtime_error if the arguments do not fit together.
//
// A 16-bit type is computed in float32, and rounded once.
Tensors RunStack(const StackOptions& options, const Tensor& input, const Tensors& weights,
                 const Tensors& state, const Tensor& batch_sizes);

}  // namespace gradgate::rnn
