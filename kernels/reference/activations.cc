#include "kernels/reference/activations.h"

#include <numbers>

namespace gradgate::reference {
namespace {

// The fixed point at which SELU keeps a mean of 0 and a variance of 1.
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

// Softmax is the same for any shift, so the shift needs no derivative.
Tensor Maximum(const Tensor& x, int64_t dim) { return x.detach().amax(dim, true); }

Tensor RandomSlopes(const Tensor& x, double lower, double upper) {
  // Only an accelerator's own kernel knows which random number goes to which element.
  if (!x.is_cpu()) return -Tensor(Torch("rrelu")({-x.new_ones(x.sizes()), lower, upper, true}));
  // In every dtype, a draw is a fraction with as many bits as float64 has.
  constexpr int64_t kFractions = int64_t{1} << std::numeric_limits<double>::digits;
  const Tensor draws = x.flatten() <= 0;
  const Tensor bits = Empty({static_cast<int64_t>(draws.sum().item())}, Dtype::kInt64)
                          .Call("random_", {kFractions});
  const Tensor slopes = lower + bits.to(Dtype::kFloat64) / kFractions * (upper - lower);
  // A positive element takes the slope of the one before it, or this zero, and does not use it.
  return Cat({slopes.new_zeros({1}), slopes})
      .index_select(0, draws.cumsum(0))
      .to(x.dtype())
      .reshape_as(x);
}

}  // namespace

Tensor Sigmoid(const Tensor& x) { return Negative(x).exp() / (1 + (-Magnitude(x)).exp()); }

Tensor LogSigmoid(const Tensor& x) { return Negative(x) - (-Magnitude(x)).exp().log1p(); }

Tensor Logit(const Tensor& p) { return (p / (1 - p)).log(); }

Tensor Tanh(const Tensor& x) {
  const Tensor rising = (2 * Negative(x)).expm1(), falling = (-2 * Positive(x)).expm1();
  return (rising - falling) / (2 + rising + falling);
}

Tensor Tanhshrink(const Tensor& x) { return x - Tanh(x); }

Tensor Softsign(const Tensor& x) { return x / (1 + x.abs()); }

Tensor Softplus(const Tensor& x, double beta, double threshold) {
  return Where(beta * x > threshold, x, LogSigmoid(-beta * x) / -beta);
}

Tensor Silu(const Tensor& x) { return x * Sigmoid(x); }

Tensor Mish(const Tensor& x) { return x * Tanh(Softplus(x)); }

Tensor NormalCdf(const Tensor& x) { return (x / -std::numbers::sqrt2).erfc() / 2; }

Tensor GeluLogit(const Tensor& x) { return x * (kGeluLinear + kGeluCubic * x * x); }

Tensor Gelu(const Tensor& x, bool approximate) {
  return x * (approximate ? Sigmoid(GeluLogit(x)) : NormalCdf(x));
}

Tensor Elu(const Tensor& x, double alpha) { return Positive(x) + alpha * Negative(x).expm1(); }

Tensor Celu(const Tensor& x, double alpha) {
  return Positive(x) + alpha * (Negative(x) / alpha).expm1();
}

Tensor Selu(const Tensor& x) { return kSeluScale * Elu(x, kSeluAlpha); }

Tensor LeakyRelu(const Tensor& x, double slope) { return Positive(x) + slope * Negative(x); }

Tensor Prelu(const Tensor& x, const Tensor& slopes) {
  return Positive(x) + PerChannel(slopes, x) * Negative(x);
}

Tensor Rrelu(const Tensor& x, double lower, double upper, bool training) {
  if (!training) return LeakyRelu(x, (lower + upper) / 2);
  return Positive(x) + RandomSlopes(x.detach(), lower, upper) * Negative(x);
}

Tensor Threshold(const Tensor& x, double threshold, double value) {
  return Where(x > threshold, x, value);
}

Tensor Hardsigmoid(const Tensor& x) { return Clamp(x + 3, 0, 6) / 6; }

Tensor Hardswish(const Tensor& x) { return x * Hardsigmoid(x); }

Tensor Hardshrink(const Tensor& x, double lambda) {
  // With lambda 0 this is the identity, whose slope is 1 at zero too.
  return lambda == 0 ? x.clone() : Where(x.abs() > lambda, x, 0);
}

Tensor Softshrink(const Tensor& x, double lambda) {
  return Positive(x - lambda) + Negative(x + lambda);
}

Tensor Glu(const Tensor& x, int64_t dim) {
  const Tensors halves = x.chunk(2, dim);
  return halves[0] * Sigmoid(halves[1]);
}

Tensor Softmax(const Tensor& x, int64_t dim) {
  const Tensor powers = (x - Maximum(x, dim)).exp();
  return powers / powers.sum(dim, true);
}

Tensor LogSoftmax(const Tensor& x, int64_t dim) {
  const Tensor shifted = x - Maximum(x, dim);
  return shifted - shifted.exp().sum(dim, true).log();
}

Tensor LogSumExp(const Tensor& x, int64_t dim) {
  const Tensor maximum = Maximum(x, dim);
  return maximum.squeeze(dim) + (x - maximum).exp().sum(dim).log();
}

}  // namespace gradgate::reference
