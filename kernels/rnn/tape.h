// The arrays that one layer's forward pass writes and its backward pass reads, as raw pointers for
// the gate kernels of every device. Plain values; nvcc compiles this file too.
//
// Sequences are packed: time step after time step, with a row for each sequence that is still
// running, the longest first. Arrays are row-major, of float or of double.
#pragma once

#include <cstdint>

#include "kernels/reference/cell.h"

#ifdef __CUDACC__
#define GRADGATE_HOST_DEVICE __host__ __device__
#else
#define GRADGATE_HOST_DEVICE
#endif

namespace gradgate::rnn {

using reference::Cell;

GRADGATE_HOST_DEVICE constexpr int GatesOf(Cell cell) {
  return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1;
}

// The rows of one time step, and of the one that runs after it.
struct Step {
  int64_t first = 0, count = 0;
  int64_t next_first = 0, next_count = 0;
};

struct Tape {
  Cell cell = Cell::kTanh;
  bool doubles = false;
  int64_t rows = 0, hidden = 0;
  // [gates·hidden]
  const void* input_bias = nullptr;
  const void* hidden_bias = nullptr;
  // [rows, gates·hidden]: the input's product, which a step replaces by the gates' values.
  void* gates = nullptr;
  // [rows + batch, hidden]: h before each row, and then each sequence's last. Null if h is
  // projected, because the time loop then writes it.
  void* states = nullptr;
  // An LSTM's c, laid out like `states`. A GRU keeps here the state's term of its new gate.
  void* cells = nullptr;
  // [rows, hidden]
  void* output = nullptr;

  // The row of `states` that holds the state of sequence `b` after `step`.
  GRADGATE_HOST_DEVICE int64_t After(const Step& step, int64_t b) const {
    return (b < step.next_count ? step.next_first : rows) + b;
  }
};

// The gradients that a backward step reads and writes.
struct Adjoints {
  // [rows, hidden], or null for zeros.
  const void* output = nullptr;
  // [batch, hidden], carried from step to step. A GRU's step leaves in `state` the part that
  // bypasses the gates; the other cells only read it.
  void* state = nullptr;
  void* cell = nullptr;
  // Of the input's and the state's products, for the rows from `first` on, `stride` apart. They
  // differ only in a GRU, and are otherwise one array.
  void* input_product = nullptr;
  void* state_product = nullptr;
  int64_t first = 0, stride = 0;
};

// Calls `body.template operator()<kCell, T>()` with the tape's cell and element type.
template <typename Body>
auto Dispatch(const Tape& tape, Body body) {
  const auto typed = [&]<Cell kCell>() {
    return tape.doubles ? body.template operator()<kCell, double>()
                        : body.template operator()<kCell, float>();
  };
  if (tape.cell == Cell::kLstm) return typed.template operator()<Cell::kLstm>();
  if (tape.cell == Cell::kGru) return typed.template operator()<Cell::kGru>();
  if (tape.cell == Cell::kRelu) return typed.template operator()<Cell::kRelu>();
  return typed.template operator()<Cell::kTanh>();
}

}  // namespace gradgate::rnn
