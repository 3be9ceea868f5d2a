// Operators that place slices of one tensor in another.
#pragma once

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

// Adds alpha times slice i of `source` to slice index[i] of x, along `dim`. Indices may repeat.
Tensor IndexAdd(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                double alpha);
// Replaces those slices instead. The indices must be distinct.
Tensor IndexCopy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

// Sequences [time, ...] of different lengths as one [time, batch, ...], with `value` after the end
// of each, or with `left` before its start.
Tensor PadSequence(const Tensors& sequences, double value, bool left);

}  // namespace gradgate::reference
