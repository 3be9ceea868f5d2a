#include "kernels/reference/backward.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/reference/activations.h"

namespace gradgate::reference {
namespace {

Tensor Rounded(const Tensor& result, const Tensor& g) { return result.to(g.dtype()); }

Tensor Chain(const Tensor& g, const Tensor& slope) { return Rounded(Widened(g) * slope, g); }

Tensor SigmoidSlope(const Tensor& x) { return Sigmoid(x) * Sigmoid(-x); }

Tensor Between(const Tensor& x, double low, double high) { return (x > low).logical_and(x < high); }

Tensor ChainLoss(const Tensor& g, const Residual& residual, const Tensor& slope) {
  return Chain(g, residual.reduction == Reduction::kMean ? slope / slope.numel() : slope);
}

Tensor ErrorOf(const Residual& residual) { return Widened(residual.x) - Widened(residual.target); }

// Removes from the gradient its components along a constant and along the standardised x.
Tensor StandardizeBackward(const Tensor& g, const Tensor& x, const Ints& dims, double eps) {
  const Moments moments = MomentsOf(x, dims);
  const Tensor z = Standardize(x, moments, eps);
  return (g - Mean(g, dims) - z * Mean(g * z, dims)) / (moments.variance + eps).sqrt();
}

// Returns `input`, and the gradients of the weight and bias in z·weight + bias. `weight` has the
// shape with which both broadcast against z.
Gradients WithAffine(const Tensor& g, const Tensor& input, const Tensor& z, const Tensor& weight,
                     const Norm& norm) {
  const auto gathered = [&](const Tensor& terms, const Tensor& parameter) {
    if (!parameter.defined()) return Tensor();
    return Rounded(terms.Call("sum_to_size", {weight.sizes()}).reshape_as(parameter), g);
  };
  return {Rounded(input, g), gathered(Widened(g) * z, norm.weight),
          gathered(Widened(g), norm.bias)};
}

// Adds g[..., k, l] to element positions[k, l] of a new dimension `dim` of `size`.
Tensor Scattered(const Tensor& g, const Tensor& positions, int64_t size, int64_t dim) {
  return Rounded(ScatterAdd(Widened(g), positions, size).movedim(-1, dim), g);
}

}  // namespace

Tensor ThresholdBackward(const Tensor& g, const Tensor& x, double threshold) {
  return Chain(g, Widened(x) > threshold);
}

Tensor LeakyReluBackward(const Tensor& g, const Tensor& x, double slope) {
  return Rounded(Where(x > 0, Widened(g), slope * Widened(g)), g);
}

Tensor EluBackward(const Tensor& g, const Tensor& x, double alpha) {
  return Chain(g, Where(x > 0, 1, alpha * Negative(Widened(x)).exp()));
}

Tensor GeluBackward(const Tensor& g, const Tensor& x, bool approximate) {
  const Tensor w = Widened(x);
  if (!approximate)
    return Chain(g, NormalCdf(w) + w * (w * w / -2).exp() / std::sqrt(2 * std::numbers::pi));
  const Tensor logit = GeluLogit(w);
  return Chain(g,
               Sigmoid(logit) + w * SigmoidSlope(logit) * (kGeluLinear + 3 * kGeluCubic * w * w));
}

Tensor SiluBackward(const Tensor& g, const Tensor& x) {
  const Tensor w = Widened(x);
  return Chain(g, Sigmoid(w) + w * SigmoidSlope(w));
}

Tensor MishBackward(const Tensor& g, const Tensor& x) {
  const Tensor w = Widened(x), soft = Softplus(w);
  return Chain(g, Tanh(soft) + 4 * w * SigmoidSlope(2 * soft) * Sigmoid(w));
}

Tensor SoftplusBackward(const Tensor& g, const Tensor& x, double beta, double threshold) {
  const Tensor scaled = beta * Widened(x);
  return Chain(g, Where(scaled > threshold, 1, Sigmoid(scaled)));
}

Tensor LogSigmoidBackward(const Tensor& g, const Tensor& x) {
  return Chain(g, Sigmoid(-Widened(x)));
}

Tensor LogitBackward(const Tensor& g, const Tensor& p) {
  return Chain(g, (Widened(p) * (1 - Widened(p))).reciprocal());
}

Tensor HardtanhBackward(const Tensor& g, const Tensor& x, double low, double high) {
  return Chain(g, Between(Widened(x), low, high));
}

Tensor HardsigmoidBackward(const Tensor& g, const Tensor& x) {
  return Rounded(Widened(g) * Between(x, -3, 3) / 6, g);
}

Tensor HardswishBackward(const Tensor& g, const Tensor& x) {
  const Tensor w = Widened(x);
  return Chain(g, Hardsigmoid(w) + w * Between(w, -3, 3) / 6);
}

Tensor ShrinkBackward(const Tensor& g, const Tensor& x, double lambda) {
  return Chain(g, Widened(x).abs() > lambda);
}

Tensor GluBackward(const Tensor& g, const Tensor& x, int64_t dim) {
  const Tensors halves = Widened(x).chunk(2, dim);
  return Cat({Chain(g, Sigmoid(halves[1])), Chain(g, halves[0] * SigmoidSlope(halves[1]))}, dim);
}

Tensor SigmoidBackward(const Tensor& g, const Tensor& y) {
  return Chain(g, (Widened(y) * (1 - Widened(y))).conj());
}

Tensor TanhBackward(const Tensor& g, const Tensor& y) {
  return Chain(g, ((1 - Widened(y)) * (1 + Widened(y))).conj());
}

Tensor SoftmaxBackward(const Tensor& g, const Tensor& y, int64_t dim) {
  const Tensor upstream = Widened(g), p = Widened(y);
  return Rounded(p * (upstream - (upstream * p).sum(dim, true)), g);
}

Tensor LogSoftmaxBackward(const Tensor& g, const Tensor& y, int64_t dim) {
  return Rounded(Widened(g) - Widened(y).exp() * Widened(g).sum(dim, true), g);
}

Tensor DropoutBackward(const Tensor& g, const Tensor& kept, double scale) {
  return Rounded(Where(kept, scale * Widened(g), 0), g);
}

Tensor SquaredErrorBackward(const Tensor& g, const Residual& residual) {
  return ChainLoss(g, residual, 2 * ErrorOf(residual));
}

Tensor HuberBackward(const Tensor& g, const Residual& residual, double delta) {
  return ChainLoss(g, residual, Clamp(ErrorOf(residual), -delta, delta));
}

Tensor SmoothL1Backward(const Tensor& g, const Residual& residual, double beta) {
  const Tensor error = ErrorOf(residual);
  return ChainLoss(g, residual, beta == 0 ? error.sign() : Clamp(error / beta, -1, 1));
}

Tensor BinaryCrossEntropyBackward(const Tensor& g, const Residual& residual, const Tensor& weight) {
  const Tensor p = Widened(residual.x);
  return ChainLoss(g, residual, Affine(ErrorOf(residual) / (p * (1 - p)), Widened(weight)));
}

Tensor SoftMarginBackward(const Tensor& g, const Residual& residual) {
  const Tensor against = -Widened(residual.target);
  return ChainLoss(g, residual, against * Sigmoid(against * Widened(residual.x)));
}

Tensor NllBackward(const Tensor& g, const Tensor& log_p, const Tensor& labels,
                   Classification options) {
  options.weight = Widened(options.weight);
  return Chain(g.dim() > 0 ? g.unsqueeze(1) : g, NllCoefficients(Widened(log_p), labels, options));
}

Gradients PreluBackward(const Tensor& g, const Tensor& x, const Tensor& slopes) {
  const Tensor input = Widened(g) * Where(x > 0, 1, Widened(slopes));
  return WithAffine(g, input, Negative(Widened(x)), slopes, {.weight = slopes});
}

Gradients LayerNormBackward(const Tensor& g, const Tensor& x, int64_t dims, const Norm& norm) {
  const Tensor w = Widened(x), scaled = Affine(Widened(g), Widened(norm.weight));
  return WithAffine(g, StandardizeBackward(scaled, w, Range(-dims, 0), norm.eps),
                    LayerNorm(w, dims, {.eps = norm.eps}), norm.weight, norm);
}

Gradients GroupNormBackward(const Tensor& g, const Tensor& x, int64_t groups, const Norm& norm) {
  const Tensor w = Widened(x), weight = PerChannel(Widened(norm.weight), x);
  const Tensor input = StandardizeBackward(Grouped(Affine(Widened(g), weight), groups),
                                           Grouped(w, groups), {2}, norm.eps);
  return WithAffine(g, input.reshape_as(x), GroupNorm(w, groups, {.eps = norm.eps}), weight, norm);
}

Gradients BatchNormBackward(const Tensor& g, const Tensor& x, const Norm& norm,
                            const Tracking& tracking) {
  const Tensor w = Widened(x), weight = PerChannel(Widened(norm.weight), x);
  const Tensor scaled = Affine(Widened(g), weight);
  const Moments running{Widened(tracking.running.mean), Widened(tracking.running.variance)};
  const Tensor input = tracking.training || !running.mean.defined()
                           ? StandardizeBackward(scaled, w, OtherDims(x, 1), norm.eps)
                           : scaled / (PerChannel(running.variance, x) + norm.eps).sqrt();
  const Tensor z = BatchNorm(w, {.eps = norm.eps}, {running, tracking.training}).output;
  return WithAffine(g, input, z, weight, norm);
}

Gradients WeightNormBackward(const Tensor& g, const Tensor& direction, const Tensor& length,
                             int64_t dim) {
  const Ints others = OtherDims(direction, dim);
  const Tensor norm = Widened(direction).square().sum(others, true).sqrt();
  const Tensor unit = Widened(direction) / norm, along = (Widened(g) * unit).sum(others, true);
  return {Rounded(Widened(length) / norm * (Widened(g) - along * unit), g), Rounded(along, g)};
}

Tensor EmbeddingBackward(const Tensor& g, const Tensor& indices, int64_t rows,
                         const Lookup& lookup) {
  const Tensor row = indices.to(Dtype::kInt64).reshape({1, -1});
  Tensor terms = Widened(g).reshape({1, -1, g.size(-1)}).movedim(-1, 0);
  if (lookup.scale_by_frequency) terms = terms / Frequencies(row);
  return Rounded(Scattered(terms, Where(row == lookup.padding.value_or(-1), -1, row), rows, 0), g);
}

Tensor PadBackward(const Tensor& g, const Ints& amounts, Border border) {
  Tensor result = Widened(g);
  for (int64_t i = 0; 2 * i < std::ssize(amounts); ++i) {
    const int64_t dim = -1 - i, before = amounts[2 * i], after = amounts[2 * i + 1];
    const int64_t size = g.size(dim) - before - after;
    result = Scattered(result.movedim(dim, -1).unsqueeze(-2),
                       PaddedPositions(g, size, before, after, border), size, dim);
  }
  return Rounded(result, g);
}

Tensor SliceBackward(const Tensor& g, int64_t size, int64_t dim, int64_t start, int64_t step) {
  const Tensor positions = (start < 0 ? size + start : start) + step * Iota(g.size(dim), g);
  return Scattered(g.movedim(dim, -1).unsqueeze(-2), positions.unsqueeze(0), size, dim);
}

Tensor SelectBackward(const Tensor& g, int64_t size, int64_t dim, int64_t index) {
  return SliceBackward(g.unsqueeze(dim), size, dim, index, 1);
}

Tensor UnfoldBackward(const Tensor& g, int64_t size, int64_t dim, int64_t step) {
  const Tensor positions = Iota(g.size(-1), g).unsqueeze(1) + step * Iota(g.size(dim), g);
  return Scattered(g.movedim(dim, -1), positions, size, dim);
}

Tensor DiagonalBackward(const Tensor& g, int64_t rows, int64_t columns, int64_t offset) {
  const int64_t first = std::max(offset, -offset * columns);
  return SliceBackward(g, rows * columns, g.dim() - 1, first, columns + 1)
      .unflatten(-1, {rows, columns});
}

}  // namespace gradgate::reference
