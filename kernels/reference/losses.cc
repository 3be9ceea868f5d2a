#include "kernels/reference/losses.h"

#include <cmath>
#include <numbers>

#include "kernels/reference/activations.h"

namespace gradgate::reference {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;
// PyTorch's floor for the logarithms of binary cross entropy.
constexpr double kLeastLog = -100;
// What PyTorch adds to each squared norm of the cosine loss.
constexpr double kNormFloor = 1e-12;
// The logarithm of an impossible path. It is finite, so that derivatives are zero and not NaN.
constexpr double kImpossible = -1e30;

int64_t ClassDim(const Tensor& x) { return x.dim() > 1 ? 1 : 0; }

Tensor IsLabel(const Tensor& labels, const Tensor& x) {
  return labels.unsqueeze(-1) == Iota(x.size(-1), x);
}

}  // namespace

Tensor Reduce(const Tensor& terms, Reduction reduction) {
  if (reduction == Reduction::kNone) return terms;
  return reduction == Reduction::kSum ? terms.sum() : terms.sum() / terms.numel();
}

Tensor AbsoluteError(const Tensor& x, const Tensor& target) { return (x - target).abs(); }

Tensor SquaredError(const Tensor& x, const Tensor& target) { return (x - target).square(); }

Tensor Huber(const Tensor& x, const Tensor& target, double delta) {
  const Tensor error = x - target, near = Clamp(error, -delta, delta);
  return near * (error - near / 2);
}

Tensor SmoothL1(const Tensor& x, const Tensor& target, double beta) {
  return beta == 0 ? AbsoluteError(x, target) : Huber(x, target, beta) / beta;
}

Tensor BinaryCrossEntropy(const Tensor& p, const Tensor& target) {
  return (target - 1) * Clamp((-p).log1p(), kLeastLog, 0) - target * Clamp(p.log(), kLeastLog, 0);
}

Tensor BinaryCrossEntropyWithLogits(const Tensor& x, const Tensor& target,
                                    const Tensor& positive_weight) {
  return (target - 1) * LogSigmoid(-x) - Affine(target, positive_weight) * LogSigmoid(x);
}

Tensor KlDivergence(const Tensor& log_q, const Tensor& target, bool log_target) {
  if (log_target) return target.exp() * (target - log_q);
  return target * (Where(target > 0, target, 1).log() - log_q);
}

Tensor PoissonNll(const Tensor& x, const Tensor& counts, bool log_input, bool full, double eps) {
  Tensor terms = log_input ? x.exp() - counts * x : x - counts * (x + eps).log();
  if (!full) return terms;
  const Tensor n = Clamp(counts, 1, kInfinity);
  const Tensor stirling = n * n.log() - n + (kTwoPi * n).log() / 2;
  return terms + Where(counts > 1, stirling, 0);
}

Tensor GaussianNll(const Tensor& mean, const Tensor& target, const Tensor& variance, bool full,
                   double eps) {
  const Tensor deviation = Clamp(variance, eps, kInfinity).sqrt();
  return ((target - mean) / deviation).square() / 2 + deviation.log() +
         (full ? std::log(kTwoPi) / 2 : 0);
}

Tensor SoftMargin(const Tensor& x, const Tensor& signs) { return -LogSigmoid(signs * x); }

Tensor HingeEmbedding(const Tensor& x, const Tensor& signs, double margin) {
  return Where(signs > 0, x, Positive(margin - x));
}

Tensor MarginRanking(const Tensor& a, const Tensor& b, const Tensor& signs, double margin) {
  return Positive(margin - signs * (a - b));
}

Tensor CosineEmbedding(const Tensor& a, const Tensor& b, const Tensor& signs, double margin) {
  const auto norm = [](const Tensor& x) { return ((x * x).sum(-1) + kNormFloor).sqrt(); };
  const Tensor cosine = (a * b).sum(-1) / norm(a) / norm(b);
  return Where(signs > 0, 1 - cosine, Positive(cosine - margin));
}

Tensor MultiMargin(const Tensor& x, const Tensor& labels, const Tensor& weight, int64_t power,
                   double margin) {
  const Tensor right = IsLabel(labels, x);
  const Tensor shortfall = Positive(margin - Where(right, x, 0).sum(-1, true) + x);
  const Tensor terms = Where(right, 0, shortfall.pow(power)).sum(-1) / x.size(-1);
  return weight.defined() ? terms * weight.Call("take", {labels}) : terms;
}

Tensor MultiLabelMargin(const Tensor& x, const Tensor& labels) {
  const Tensor listed = (labels < 0).cumsum(-1) == 0;
  const Tensor right = IsLabel(Where(listed, labels, -1), x).Call("any", {-2});
  const Tensor scores = x.gather(-1, labels.clamp_min(0));
  const Tensor shortfall = Positive(1 - scores.unsqueeze(-1) + x.unsqueeze(-2));
  const Tensor counted = listed.unsqueeze(-1).logical_and(right.logical_not().unsqueeze(-2));
  return Where(counted, shortfall, 0).sum(Ints{-2, -1}) / x.size(-1);
}

Tensor MultiLabelSoftMargin(const Tensor& x, const Tensor& target, const Tensor& weight) {
  return Affine(BinaryCrossEntropyWithLogits(x, target), weight).sum(-1) / x.size(-1);
}

Tensor NllCoefficients(const Tensor& log_p, const Tensor& target, const Classification& options) {
  const int64_t dim = ClassDim(log_p), classes = log_p.size(dim);
  const auto along_classes = [&](const Tensor& v) { return dim == 0 ? v : PerChannel(v, log_p); };
  const auto smoothed = [&](const Tensor& p) {
    return Affine(p * (options.smoothing - 1) - options.smoothing / static_cast<double>(classes),
                  along_classes(options.weight));
  };
  const bool mean = options.reduction == Reduction::kMean;
  if (target.is_floating_point()) return smoothed(target) / (mean ? log_p.numel() / classes : 1);

  const Tensor labels = target.unsqueeze(dim), kept = labels != options.ignored;
  const Tensor chosen = (labels == along_classes(Iota(classes, log_p))).to(log_p.dtype());
  const Tensor coefficients = smoothed(chosen) * kept;
  return mean ? coefficients / Affine(chosen * kept, along_classes(options.weight)).sum()
              : coefficients;
}

Tensor Nll(const Tensor& log_p, const Tensor& target, const Classification& options) {
  const Tensor terms = (NllCoefficients(log_p, target, options) * log_p).sum(ClassDim(log_p));
  return options.reduction == Reduction::kNone ? terms : terms.sum();
}

Tensor CrossEntropy(const Tensor& logits, const Tensor& target, const Classification& options) {
  return Nll(LogSoftmax(logits, ClassDim(logits)), target, options);
}

Tensor Ctc(const Tensor& log_p, const Tensor& labels, const Alignment& alignment) {
  // A path's states are the labels with a blank before, between and after them.
  const Tensor state = Iota(2 * labels.size(1) + 1, log_p);
  const Tensor label =
      Take(labels, state.floor_divide(2).unsqueeze(0)).squeeze(1).to(Dtype::kInt64);
  const Tensor symbol = Where(Remainder(state, 2) == 1, label, alignment.blank);
  // It stays, moves on, or skips a blank between two different labels.
  const Tensor move = Iota(3, log_p).unsqueeze(1), origin = state - move;
  const Tensor barred = (move == 2).logical_and(Take(symbol, origin) == symbol.unsqueeze(1));

  Tensor alpha = Where(state == 0, log_p.new_zeros(symbol.sizes()), kImpossible);
  for (int64_t t = 0; t < log_p.size(0); ++t) {
    const Tensor arriving = Where(barred, kImpossible, Take(alpha, origin, kImpossible));
    alpha = Where(alignment.input_lengths.unsqueeze(1) > t,
                  LogSumExp(arriving, 1) + log_p.select(0, t).gather(1, symbol), alpha);
  }
  const Tensor last = 2 * alignment.label_lengths.unsqueeze(1);
  Tensor terms = -LogSumExp(Take(alpha, Stack({last, last - 1}, 1), kImpossible), 1).squeeze(1);
  terms = Where(terms > -kImpossible / 2, alignment.zero_infinity ? 0 : kInfinity, terms);
  if (alignment.reduction == Reduction::kMean) terms = terms / alignment.label_lengths.clamp_min(1);
  return Reduce(terms, alignment.reduction);
}

}  // namespace gradgate::reference
