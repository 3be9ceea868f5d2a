#include "kernels/reference/primitives.h"

#include <numeric>

namespace gradgate::reference {

Tensor Positive(const Tensor& x) { return Where(Real(x) > 0, x, 0); }

Tensor Negative(const Tensor& x) { return Where(Real(x) > 0, 0, x); }

Tensor Magnitude(const Tensor& x) { return Where(Real(x) > 0, x, -x); }

Tensor Clamp(const Tensor& x, double low, double high) {
  return Where(x < low, low, Where(x > high, high, x));
}

Tensor Remainder(const Tensor& x, const Operand& divisor) { return x.Call("remainder", {divisor}); }

Tensor WithDerivativeOf(const Tensor& value, const Tensor& carrier) {
  return value.detach() + (carrier - carrier.detach());
}

Tensor Affine(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor scaled = weight.defined() ? x * weight : x;
  return bias.defined() ? scaled + bias : scaled;
}

Tensor PerChannel(const Tensor& values, const Tensor& like) {
  if (!values.defined()) return {};
  Ints shape(like.dim(), 1);
  if (shape.size() > 1) shape[1] = values.numel();
  return values.reshape(shape);
}

Ints Range(int64_t first, int64_t end) {
  Ints range(end - first);
  std::iota(range.begin(), range.end(), first);
  return range;
}

Tensor Iota(int64_t count, const Tensor& like) { return Arange(count, like.device()); }

Ints LastSizes(const Tensor& x, int64_t count) {
  const Ints sizes = x.sizes();
  return {sizes.end() - count, sizes.end()};
}

Tensor Mean(const Tensor& x, const Ints& dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) count *= x.size(dim);
  return x.sum(dims, true) / count;
}

Tensor Take(const Tensor& x, const Tensor& positions, double fill) {
  Ints shape = x.sizes();
  const Ints matrix = LastSizes(positions, 2);
  const Tensor inside = positions.clamp(0, shape.back() - 1);
  shape.back() = ElementCount(matrix);
  const Tensor taken = x.gather(-1, inside.flatten(-2).expand(shape));
  return Where(inside == positions, taken.unflatten(-1, matrix), fill);
}

Tensor ScatterAdd(const Tensor& taken, const Tensor& positions, int64_t size) {
  const Tensor inside = positions.clamp(0, size - 1);
  const Tensor terms = Where(inside == positions, taken, 0).flatten(-2);
  Ints shape = terms.sizes();
  shape.back() = size;
  return terms.new_zeros(shape).index_add(-1, inside.flatten(), terms);
}

Tensor Widened(const Tensor& x) {
  return x.defined() && IsHalfPrecision(x.dtype()) ? x.to(Dtype::kFloat32) : x;
}

}  // namespace gradgate::reference
