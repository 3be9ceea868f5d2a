// Operators that read fixed positions of the last dimensions: padding, patches and convolution.
#pragma once

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

enum class Border { kConstant, kReflect, kReplicate, kCircular };

// Where each element of a padded dimension comes from, as one row. A negative amount crops.
Tensor PaddedPositions(const Tensor& like, int64_t size, int64_t before, int64_t after,
                       Border border);
// `amounts` are before and after for the last dimension, then for the one before it, and so on.
Tensor Pad(const Tensor& x, const Ints& amounts, Border border, double value = 0);

// Each has an element for each spatial dimension.
struct Window {
  Ints kernel;
  Ints stride;
  Ints padding;
  Ints dilation;
  // A window may hang over the end, if it starts before the padding there.
  bool ceil_mode = false;
};

// How many windows fit along each of `sizes`.
Ints WindowCounts(const Ints& sizes, const Window& window);

// The elements that each window covers, along each spatial dimension: [..., tap, window].
using Taps = Tensors;

Taps SlidingTaps(const Tensor& like, const Ints& counts, const Window& window);
// The same as positions in the flattened dimensions of these sizes. Those outside are −1.
Tensor FlatPositions(const Taps& taps, const Ints& sizes);

// [..., channel, spatial...] to [..., channel·tap, window], and its adjoint.
Tensor Im2col(const Tensor& x, const Window& window);
Tensor Col2im(const Tensor& columns, const Ints& sizes, const Window& window);

// The batch dimension is optional.
Tensor Convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window,
                   int64_t groups);
Tensor TransposedConvolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                             const Window& window, int64_t groups, const Ints& output_padding);

}  // namespace gradgate::reference
