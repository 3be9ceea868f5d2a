// Pooling over the last dimensions.
#pragma once

#include <optional>

#include "kernels/reference/primitives.h"
#include "kernels/reference/windows.h"

namespace gradgate::reference {

struct Maxima {
  Tensor values;
  // Into the flattened spatial dimensions; the first of equals.
  Tensor positions;
};

Maxima MaxPool(const Tensor& x, const Window& window);
Maxima AdaptiveMaxPool(const Tensor& x, const Ints& counts);
// `shifts` [..., channel, spatial dimension] are in [0, 1), and place the windows.
Maxima FractionalMaxPool(const Tensor& x, const Ints& kernel, const Ints& counts,
                         const Tensor& shifts);
// Zeros of these spatial sizes, with the maxima back in their places, which must be distinct.
Tensor MaxUnpool(const Maxima& maxima, const Ints& sizes);

Tensor AveragePool(const Tensor& x, const Window& window, bool count_padding,
                   std::optional<int64_t> divisor = std::nullopt);
Tensor AdaptiveAveragePool(const Tensor& x, const Ints& counts);
// As in PyTorch, a window that hangs over the end is scaled up to a whole one.
Tensor LpPool(const Tensor& x, const Window& window, double p);

}  // namespace gradgate::reference
