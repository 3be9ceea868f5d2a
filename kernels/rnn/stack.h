// Layers, directions and dropout over dense or packed sequences: what the operators
// gradgate::rnn_tanh, rnn_relu, gru and lstm run.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

struct Shape {
  Cell cell = Cell::kTanh;
  int64_t layers = 1;
  bool biases = true;
  bool bidirectional = false;
  // Between layers.
  double dropout = 0;
};

// `input` is [time, batch, features]; or [rows, features], with the `batch_sizes` of a packed
// sequence. `weights` are in the order of torch.nn's parameters, with or without projections.
// `state` is empty for zeros, or h and then an LSTM's c, each [layers·directions, batch, features].
// Returns the output, followed by the last state. Throws if the arguments do not fit together.
//
// A 16-bit type is computed in float32, and rounded once.
std::vector<at::Tensor> Stack(const Shape& shape, const at::Tensor& input, at::TensorList weights,
                              at::TensorList state, const std::optional<at::Tensor>& batch_sizes);

}  // namespace gradgate::rnn
