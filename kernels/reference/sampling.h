// Interpolation of [batch, channel, spatial...]: upsampling and grid sampling.
//
// With `align_corners` the ends of a dimension are the centres of its outermost elements; without,
// their outer edges.
#pragma once

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

// Numbered as grid_sampler numbers them.
enum class Filter { kLinear, kNearest, kCubic };
enum class Outside { kZeros, kBorder, kReflection };

struct Resize {
  Ints sizes;
  // Output elements to an input element. Empty: the ratios of the sizes.
  std::vector<double> scales;
  Filter filter = Filter::kNearest;
  bool align_corners = false;
  // For kNearest: the element under an output element's centre, not under its first edge.
  bool centred = false;
};

Tensor Upsample(const Tensor& x, const Resize& resize);

// theta [batch, n, n + 1] applied to a lattice of these sizes over [−1, 1]ⁿ. In a grid, the
// coordinate of the last dimension comes first.
Tensor AffineGrid(const Tensor& theta, const Ints& sizes, bool align_corners);
Tensor GridSample(const Tensor& x, const Tensor& grid, Filter filter, Outside outside,
                  bool align_corners);

}  // namespace gradgate::reference
