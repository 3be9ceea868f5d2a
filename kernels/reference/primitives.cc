#include "kernels/reference/primitives.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/real.h>

#include <numeric>

namespace gradgate::reference {

Tensor Positive(const Tensor& x) { return at::where(at::real(x) > 0, x, 0); }

Tensor Negative(const Tensor& x) { return at::where(at::real(x) > 0, 0, x); }

Tensor Folded(const Tensor& x) { return at::where(at::real(x) > 0, x, -x); }

Tensor Clamp(const Tensor& x, double low, double high) {
  return at::where(x < low, low, at::where(x > high, high, x));
}

Tensor Affine(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor scaled = weight.defined() ? x * weight : x;
  return bias.defined() ? scaled + bias : scaled;
}

Tensor PerChannel(const Tensor& values, const Tensor& like) {
  if (!values.defined()) return {};
  Ints shape(like.dim(), 1);
  if (like.dim() > 1) shape[1] = values.numel();
  return values.reshape(shape);
}

Ints Range(int64_t first, int64_t end) {
  Ints range(end - first);
  std::iota(range.begin(), range.end(), first);
  return range;
}

Tensor Iota(int64_t count, const Tensor& like) {
  return at::arange(count, like.options().dtype(at::kLong));
}

Ints LastSizes(const Tensor& x, int64_t count) { return x.sizes().slice(x.dim() - count).vec(); }

Tensor Mean(const Tensor& x, const Ints& dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) count *= x.size(dim);
  return x.sum(dims, true) / count;
}

Tensor Take(const Tensor& x, const Tensor& positions, double fill) {
  const Tensor inside = positions.clamp(0, x.size(-1) - 1);
  Ints shape = x.sizes().vec();
  shape.back() = positions.size(-2) * positions.size(-1);
  const Tensor taken = x.gather(-1, inside.flatten(-2).expand(shape));
  return at::where(inside == positions, taken.unflatten(-1, LastSizes(positions, 2)), fill);
}

Tensor Spread(const Tensor& taken, const Tensor& positions, int64_t size) {
  const Tensor inside = positions.clamp(0, size - 1);
  const Tensor terms = at::where(inside == positions, taken, 0).flatten(-2);
  Ints shape = terms.sizes().vec();
  shape.back() = size;
  return terms.new_zeros(shape).index_add(-1, inside.flatten(), terms);
}

Tensor Widened(const Tensor& x) {
  return x.defined() && c10::isReducedFloatingType(x.scalar_type()) ? x.to(at::kFloat) : x;
}

}  // namespace gradgate::reference
