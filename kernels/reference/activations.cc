#include "kernels/reference/activations.h"

#include <numbers>

namespace gradgate::reference {
namespace {

// The fixed point at which SELU keeps a mean of 0 and a variance of 1.
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

// Softmax is the same for any shift, so the shift needs no derivative.
Tensor Peak(const Tensor& x, int64_t dim) { return x.detach().amax(dim, true); }

}  // namespace

Tensor Sigmoid(const Tensor& x) { return Negative(x).exp() / (1 + (-Folded(x)).exp()); }

Tensor LogSigmoid(const Tensor& x) { return Negative(x) - (-Folded(x)).exp().log1p(); }

Tensor Logit(const Tensor& p) { return (p / (1 - p)).log(); }

Tensor Tanh(const Tensor& x) {
  const Tensor rising = (2 * Negative(x)).expm1(), falling = (-2 * Positive(x)).expm1();
  return (rising - falling) / (2 + rising + falling);
}

Tensor Tanhshrink(const Tensor& x) { return x - Tanh(x); }

Tensor Softsign(const Tensor& x) { return x / (1 + x.abs()); }

Tensor Softplus(const Tensor& x, double beta, double threshold) {
  return at::where(beta * x > threshold, x, LogSigmoid(-beta * x) / -beta);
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

Tensor Threshold(const Tensor& x, double threshold, double value) {
  return at::where(x > threshold, x, value);
}

Tensor Hardsigmoid(const Tensor& x) { return Clamp(x + 3, 0, 6) / 6; }

Tensor Hardswish(const Tensor& x) { return x * Hardsigmoid(x); }

Tensor Hardshrink(const Tensor& x, double lambda) {
  // With no band to cut out this is the identity, whose slope is 1 at zero too.
  return lambda == 0 ? x.clone() : at::where(x.abs() > lambda, x, 0);
}

Tensor Softshrink(const Tensor& x, double lambda) {
  return Positive(x - lambda) + Negative(x + lambda);
}

Tensor Glu(const Tensor& x, int64_t dim) {
  const std::vector<Tensor> halves = x.chunk(2, dim);
  return halves[0] * Sigmoid(halves[1]);
}

Tensor Softmax(const Tensor& x, int64_t dim) {
  const Tensor powers = (x - Peak(x, dim)).exp();
  return powers / powers.sum(dim, true);
}

Tensor LogSoftmax(const Tensor& x, int64_t dim) {
  const Tensor shifted = x - Peak(x, dim);
  return shifted - shifted.exp().sum(dim, true).log();
}

Tensor LogSumExp(const Tensor& x, int64_t dim) {
  const Tensor peak = Peak(x, dim);
  return peak.squeeze(dim) + (x - peak).exp().sum(dim).log();
}

}  // namespace gradgate::reference
