#include "kernels/reference/pooling.h"

namespace gradgate::reference {
namespace {

struct Regions {
  Ints counts;
  // [..., tap, window]
  Tensor positions;

  Tensor Gather(const Tensor& x, double fill) const {
    return Take(x.flatten(-std::ssize(counts)), positions, fill);
  }
  Tensor Areas() const { return (positions >= 0).sum(-2).unflatten(-1, counts); }
};

Regions Sliding(const Tensor& x, const Window& window) {
  const Ints sizes = LastSizes(x, std::ssize(window.kernel)), counts = WindowCounts(sizes, window);
  return {counts, FlatPositions(SlidingTaps(x, counts, window), sizes)};
}

// Window i of n covers every element that [i/n, (i + 1)/n) of the dimension touches.
Regions Adaptive(const Tensor& x, const Ints& counts) {
  const Ints sizes = LastSizes(x, std::ssize(counts));
  Taps taps;
  for (size_t d = 0; d < counts.size(); ++d) {
    const Tensor start = Iota(counts[d], x) * sizes[d];
    const Tensor tap =
        start.floor_divide(counts[d]) + Iota(sizes[d] / counts[d] + 2, x).unsqueeze(1);
    taps.push_back(Where(tap * counts[d] < start + sizes[d], tap, -1));
  }
  return {counts, FlatPositions(taps, sizes)};
}

Maxima Largest(const Tensor& x, const Regions& regions) {
  const Tensor taken = regions.Gather(x, -kInfinity), best = taken.argmax(-2, true);
  const auto pick = [&](const Tensor& from) {
    return from.expand_as(taken).gather(-2, best).squeeze(-2).unflatten(-1, regions.counts);
  };
  return {pick(taken), pick(regions.positions)};
}

Tensor Total(const Tensor& x, const Regions& regions) {
  return regions.Gather(x, 0).sum(-2).unflatten(-1, regions.counts);
}

}  // namespace

Maxima MaxPool(const Tensor& x, const Window& window) { return Largest(x, Sliding(x, window)); }

Maxima AdaptiveMaxPool(const Tensor& x, const Ints& counts) {
  return Largest(x, Adaptive(x, counts));
}

Maxima FractionalMaxPool(const Tensor& x, const Ints& kernel, const Ints& counts,
                         const Tensor& shifts) {
  const Ints sizes = LastSizes(x, std::ssize(counts));
  Taps taps;
  for (int64_t d = 0; d < std::ssize(counts); ++d) {
    const int64_t room = sizes[d] - kernel[d], gaps = counts[d] - 1;
    const double pitch = gaps > 0 ? static_cast<double>(room) / static_cast<double>(gaps) : 0;
    const Tensor i = Iota(counts[d], x), shift = shifts.narrow(-1, d, 1).to(Dtype::kFloat64);
    const Tensor start =
        (((i + shift) * pitch).floor() - (shift * pitch).floor()).to(Dtype::kInt64);
    taps.push_back(Where(i == gaps, room, start).unsqueeze(-2) + Iota(kernel[d], x).unsqueeze(1));
  }
  return Largest(x, {counts, FlatPositions(taps, sizes)});
}

Tensor MaxUnpool(const Maxima& maxima, const Ints& sizes) {
  const auto column = [&](const Tensor& x) { return x.flatten(-std::ssize(sizes)).unsqueeze(-1); };
  const Tensor place = Iota(ElementCount(sizes), maxima.values);
  return Where(column(maxima.positions) == place, column(maxima.values), 0)
      .sum(-2)
      .unflatten(-1, sizes);
}

Tensor AveragePool(const Tensor& x, const Window& window, bool count_padding,
                   std::optional<int64_t> divisor) {
  Regions regions = Sliding(x, window);
  const Tensor total = Total(x, regions);
  if (divisor) return total / *divisor;
  if (count_padding) {
    Ints padded = LastSizes(x, std::ssize(window.kernel));
    Taps taps = SlidingTaps(x, regions.counts, window);
    for (size_t d = 0; d < taps.size(); ++d) {
      padded[d] += 2 * window.padding[d];
      taps[d] = taps[d] + window.padding[d];
    }
    regions.positions = FlatPositions(taps, padded);
  }
  return total / regions.Areas();
}

Tensor AdaptiveAveragePool(const Tensor& x, const Ints& counts) {
  const Regions regions = Adaptive(x, counts);
  return Total(x, regions) / regions.Areas();
}

Tensor LpPool(const Tensor& x, const Window& window, double p) {
  const Tensor sum = AveragePool(x.pow(p), window, false) * ElementCount(window.kernel);
  // The root's slope at zero is infinite, and would make the gradient NaN.
  const Tensor zero = sum == 0;
  return Where(zero, 0, Where(zero, 1, sum).pow(1 / p));
}

}  // namespace gradgate::reference
