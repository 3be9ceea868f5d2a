#include "kernels/reference/windows.h"

#include <algorithm>

#include "kernels/reference/linear.h"

namespace gradgate::reference {
namespace {

int64_t Span(const Window& window, size_t d) {
  return window.dilation[d] * (window.kernel[d] - 1) + 1;
}

// Adds each window's taps [..., channel·tap, window] to the elements that they cover.
Tensor Overlay(const Tensor& columns, const Ints& counts, const Ints& sizes, const Window& window) {
  const Tensor positions = FlatPositions(SlidingTaps(columns, counts, window), sizes);
  const int64_t taps = positions.size(0);
  return ScatterAdd(columns.unflatten(-2, {columns.size(-2) / taps, taps}), positions,
                    ElementCount(sizes))
      .unflatten(-1, sizes);
}

// matrices [group, out, in] times columns [..., group·in, window].
Tensor GroupProduct(const Tensor& matrices, const Tensor& columns) {
  return Matmul(matrices, columns.unflatten(-2, {matrices.size(0), matrices.size(2)}))
      .flatten(-3, -2);
}

Tensor WithBias(const Tensor& y, const Tensor& bias, size_t spatial) {
  Ints shape(spatial + 1, 1);
  shape[0] = -1;
  return bias.defined() ? y + bias.reshape(shape) : y;
}

}  // namespace

Tensor PaddedPositions(const Tensor& like, int64_t size, int64_t before, int64_t after,
                       Border border) {
  Tensor position = Iota(before + size + after, like).unsqueeze(0) - before;
  if (border == Border::kReflect) return (size - 1) - ((size - 1) - position.abs()).abs();
  if (border == Border::kReplicate) return position.clamp(0, size - 1);
  if (border == Border::kConstant) return position;
  // What is left after cropping is what repeats.
  const int64_t first = std::max<int64_t>(-before, 0), end = size + std::min<int64_t>(after, 0);
  return first + Remainder(position - first, end - first);
}

Tensor Pad(const Tensor& x, const Ints& amounts, Border border, double value) {
  Tensor y = x;
  for (int64_t i = 0; 2 * i < std::ssize(amounts); ++i) {
    if (amounts[2 * i] == 0 && amounts[2 * i + 1] == 0) continue;
    const int64_t dim = -1 - i;
    const Tensor positions =
        PaddedPositions(x, x.size(dim), amounts[2 * i], amounts[2 * i + 1], border);
    y = Take(y.movedim(dim, -1), positions, value).squeeze(-2).movedim(-1, dim);
  }
  return y;
}

Ints WindowCounts(const Ints& sizes, const Window& window) {
  Ints counts;
  for (size_t d = 0; d < sizes.size(); ++d) {
    const int64_t stride = window.stride[d];
    const int64_t room = sizes[d] + 2 * window.padding[d] - Span(window, d);
    const int64_t whole = (room + stride) / stride;
    const bool partial =
        window.ceil_mode && room % stride != 0 && whole * stride < window.padding[d] + sizes[d];
    counts.push_back(whole + (partial ? 1 : 0));
  }
  return counts;
}

Taps SlidingTaps(const Tensor& like, const Ints& counts, const Window& window) {
  Taps taps;
  for (size_t d = 0; d < counts.size(); ++d) {
    taps.push_back(Iota(window.kernel[d], like).unsqueeze(1) * window.dilation[d] +
                   Iota(counts[d], like) * window.stride[d] - window.padding[d]);
  }
  return taps;
}

Tensor FlatPositions(const Taps& taps, const Ints& sizes) {
  Tensor flat = taps[0].new_zeros({1, 1});
  for (size_t d = 0; d < taps.size(); ++d) {
    const Tensor outer = flat.unsqueeze(-1).unsqueeze(-3);
    const Tensor inner = taps[d].unsqueeze(-2).unsqueeze(-4);
    const Tensor inside = (outer >= 0).logical_and(inner == inner.clamp(0, sizes[d] - 1));
    flat = Where(inside, outer * sizes[d] + inner, -1).flatten(-2).flatten(-3, -2);
  }
  return flat;
}

Tensor Im2col(const Tensor& x, const Window& window) {
  const int64_t spatial = std::ssize(window.kernel);
  const Ints sizes = LastSizes(x, spatial);
  const Tensor positions =
      FlatPositions(SlidingTaps(x, WindowCounts(sizes, window), window), sizes);
  return Take(x.flatten(-spatial), positions).flatten(-3, -2);
}

Tensor Col2im(const Tensor& columns, const Ints& sizes, const Window& window) {
  return Overlay(columns, WindowCounts(sizes, window), sizes, window);
}

Tensor Convolution(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window,
                   int64_t groups) {
  const Ints counts = WindowCounts(LastSizes(x, std::ssize(window.kernel)), window);
  const Tensor y = GroupProduct(weight.flatten(1).unflatten(0, {groups, -1}), Im2col(x, window));
  return WithBias(y.unflatten(-1, counts), bias, counts.size());
}

Tensor TransposedConvolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                             const Window& window, int64_t groups, const Ints& output_padding) {
  const Ints counts = LastSizes(x, std::ssize(window.kernel));
  Ints sizes;
  for (size_t d = 0; d < counts.size(); ++d) {
    sizes.push_back((counts[d] - 1) * window.stride[d] + Span(window, d) - 2 * window.padding[d] +
                    output_padding[d]);
  }
  const Tensor columns = GroupProduct(weight.flatten(1).unflatten(0, {groups, -1}).transpose(1, 2),
                                      x.flatten(-std::ssize(counts)));
  return WithBias(Overlay(columns, counts, sizes, window), bias, counts.size());
}

}  // namespace gradgate::reference
