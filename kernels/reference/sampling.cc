#include "kernels/reference/sampling.h"

#include <algorithm>

#include "kernels/reference/linear.h"

namespace gradgate::reference {
namespace {

// The free parameter of Keys' cubic kernel, as PyTorch sets it.
constexpr double kKeys = -0.75;
// Keeps a coordinate that is a whole number from rounding to just below it.
constexpr double kNudge = 1e-9;

// The elements that a filter reads around each coordinate, and their weights: [..., tap, point].
struct Stencil {
  Tensor taps;
  Tensor weights;
};

Stencil StencilAt(const Tensor& coordinates, Filter filter) {
  const Tensor c = coordinates.unsqueeze(-2);
  if (filter == Filter::kNearest) return {c.detach().round(), c.new_ones(c.sizes())};
  const bool cubic = filter == Filter::kCubic;
  const Tensor offset = Iota(cubic ? 4 : 2, c).unsqueeze(1) - (cubic ? 1 : 0);
  const Tensor taps = c.detach().floor() + offset;
  const Tensor s = Where(offset > 0, taps - c, c - taps);
  if (!cubic) return {taps, 1 - s};
  const Tensor inner = (s - 1) * ((kKeys + 2) * s * s - s - 1);
  const Tensor outer = kKeys * (s - 1) * (s - 2) * (s - 2);
  return {taps, Where(offset == offset.clamp(0, 1), inner, outer)};
}

// Where the elements of a dimension of `count` lie along one of length 1.
Tensor Centres(int64_t count, bool align_corners, const Tensor& like) {
  const Tensor i = Iota(count, like).to(Dtype::kFloat64);
  return align_corners ? i / std::max<int64_t>(count - 1, 1) : (i + 0.5) / count;
}

Tensor Coordinates(const Tensor& fractions, double length, bool align_corners) {
  return align_corners ? fractions * (length - 1) : fractions * length - 0.5;
}

Tensor BroughtInside(const Tensor& c, int64_t size, Outside outside, bool align_corners) {
  if (outside == Outside::kZeros) return c;
  const auto last = static_cast<double>(size - 1);
  if (outside == Outside::kBorder || size == 1) return Clamp(c, 0, last);
  const double edge = align_corners ? 0 : -0.5, length = last - 2 * edge;
  return Clamp(edge + length - Magnitude(Remainder(c - edge, 2 * length) - length), 0, last);
}

}  // namespace

Tensor Upsample(const Tensor& x, const Resize& resize) {
  Tensor y = x;
  for (int64_t d = 0; d < std::ssize(resize.sizes); ++d) {
    const int64_t size = x.size(d + 2), count = resize.sizes[d];
    // The part of the input that the output covers.
    const double length = resize.scales.empty() || resize.align_corners
                              ? static_cast<double>(size)
                              : static_cast<double>(count) / resize.scales[d];
    Tensor c = Coordinates(Centres(count, resize.align_corners, x), length, resize.align_corners);
    if (resize.filter == Filter::kNearest) {
      c = c + kNudge - (resize.centred ? 0 : length / static_cast<double>(2 * count));
    }
    const Stencil stencil = StencilAt(c, resize.filter);
    const Tensor taken =
        Take(y.movedim(d + 2, -1), stencil.taps.to(Dtype::kInt64).clamp(0, size - 1));
    y = (taken * stencil.weights.to(x.dtype())).sum(-2).movedim(-1, d + 2);
  }
  return y;
}

Tensor AffineGrid(const Tensor& theta, const Ints& sizes, bool align_corners) {
  Tensors axes = {theta.new_ones(sizes)};
  for (size_t d = 0; d < sizes.size(); ++d) {
    Ints shape(sizes.size(), 1);
    shape[d] = sizes[d];
    const Tensor axis = 2 * Centres(sizes[d], align_corners, theta) - 1;
    axes.insert(axes.begin(), axis.to(theta.dtype()).view(shape).expand(sizes));
  }
  return Matmul(Stack(axes, -1).flatten(0, -2), theta.transpose(1, 2)).unflatten(1, sizes);
}

Tensor GridSample(const Tensor& x, const Tensor& grid, Filter filter, Outside outside,
                  bool align_corners) {
  const int64_t spatial = x.dim() - 2;
  const Tensor points = grid.flatten(1, -2);
  // [batch, tap, point], where the taps are every combination of the dimensions' own.
  Tensor positions = Iota(1, x).view({1, 1, 1}), weights = x.new_ones({1, 1, 1});
  for (int64_t d = 0; d < spatial; ++d) {
    const int64_t size = x.size(d + 2);
    const auto inside = [&](const Tensor& c) {
      return BroughtInside(c, size, outside, align_corners);
    };
    const Tensor c = Coordinates((points.select(2, spatial - 1 - d) + 1) / 2,
                                 static_cast<double>(size), align_corners);
    // The cubic filter brings each tap inside; the others, the point itself.
    const bool cubic = filter == Filter::kCubic;
    const Stencil stencil = StencilAt(cubic ? c : inside(c), filter);
    const Tensor taps = (cubic ? inside(stencil.taps) : stencil.taps).to(Dtype::kInt64);
    const Tensor own = Where(taps == taps.clamp(0, size - 1), stencil.weights, 0);
    positions = (positions.unsqueeze(2) * size + taps.unsqueeze(1)).flatten(1, 2);
    weights = (weights.unsqueeze(2) * own.unsqueeze(1)).flatten(1, 2);
  }
  return (Take(x.flatten(2), positions.unsqueeze(1)) * weights.unsqueeze(1))
      .sum(2)
      .unflatten(2, LastSizes(grid.select(-1, 0), spatial));
}

}  // namespace gradgate::reference
