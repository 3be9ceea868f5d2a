// Losses. Those that take no Reduction return one term for each element or sample, for Reduce.
#pragma once

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

// Numbered as ATen's loss operators number them.
enum class Reduction { kNone, kMean, kSum };

Tensor Reduce(const Tensor& terms, Reduction reduction);

Tensor AbsoluteError(const Tensor& x, const Tensor& target);
Tensor SquaredError(const Tensor& x, const Tensor& target);
Tensor Huber(const Tensor& x, const Tensor& target, double delta);
Tensor SmoothL1(const Tensor& x, const Tensor& target, double beta);
Tensor BinaryCrossEntropy(const Tensor& p, const Tensor& target);
Tensor BinaryCrossEntropyWithLogits(const Tensor& x, const Tensor& target,
                                    const Tensor& positive_weight = {});
Tensor KlDivergence(const Tensor& log_q, const Tensor& target, bool log_target);
// `full` adds the terms that do not depend on the prediction.
Tensor PoissonNll(const Tensor& x, const Tensor& counts, bool log_input, bool full, double eps);
Tensor GaussianNll(const Tensor& mean, const Tensor& target, const Tensor& variance, bool full,
                   double eps);

// `signs` are 1 or −1.
Tensor SoftMargin(const Tensor& x, const Tensor& signs);
Tensor HingeEmbedding(const Tensor& x, const Tensor& signs, double margin);
Tensor MarginRanking(const Tensor& a, const Tensor& b, const Tensor& signs, double margin);
Tensor CosineEmbedding(const Tensor& a, const Tensor& b, const Tensor& signs, double margin);

// Classes are in the last dimension.
Tensor MultiMargin(const Tensor& x, const Tensor& labels, const Tensor& weight, int64_t power,
                   double margin);
// Each sample's labels end at the first negative one.
Tensor MultiLabelMargin(const Tensor& x, const Tensor& labels);
Tensor MultiLabelSoftMargin(const Tensor& x, const Tensor& target, const Tensor& weight);

// Classes are in dimension 1, or in the only one.
struct Classification {
  // For each class.
  Tensor weight;
  int64_t ignored = -100;
  double smoothing = 0;
  Reduction reduction = Reduction::kMean;
};

// What each log-probability is multiplied by in the loss, the mean's divisor included. `target` is
// labels or probabilities.
Tensor NllCoefficients(const Tensor& log_p, const Tensor& target, const Classification& options);
Tensor Nll(const Tensor& log_p, const Tensor& target, const Classification& options);
Tensor CrossEntropy(const Tensor& logits, const Tensor& target, const Classification& options);

// Connectionist temporal classification: −log of the total probability of the paths through
// log_p [time, batch, class] that give the labels [batch, longest].
struct Alignment {
  Tensor input_lengths;
  Tensor label_lengths;
  int64_t blank = 0;
  // The loss is 0, not infinite, for a sample whose labels no path gives.
  bool zero_infinity = false;
  Reduction reduction = Reduction::kMean;
};

Tensor Ctc(const Tensor& log_p, const Tensor& labels, const Alignment& alignment);

}  // namespace gradgate::reference
