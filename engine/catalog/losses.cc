#include "kernels/reference/losses.h"

#include <torch/nn/modules/loss.h>
#include <torch/version.h>

#include <cmath>
#include <numbers>

#include "kernels/reference/activations.h"
#include "kernels/reference/linear.h"
#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;
using ref::Reduction;

struct Loss {
  Reduction reduction = Reduction::kMean;
  // A margin, or where a loss turns from square to linear.
  double margin = 1;
  int64_t power = 1;
  bool weight = false;
  bool positive_weight = false;
  // The target, or the variance, is shared along a dimension.
  bool broadcast = false;
  bool log_input = true;
  bool log_target = false;
  bool batch_mean = false;
  bool full = false;
  int64_t ignored = -100;
  double smoothing = 0;
  bool probabilities = false;
  // Dimensions after the classes.
  Ints trailing;
  bool bias = false;
  // Of the input, if not the entry's.
  std::optional<Bounds> bounds;
};

using X = const Tensor&;
using O = const Loss&;

template <typename Options>
Options Reducing(Reduction reduction, Options options = {}) {
  if (reduction == Reduction::kNone) options.reduction(torch::kNone);
  if (reduction == Reduction::kSum) options.reduction(torch::kSum);
  return options;
}

template <typename Impl, typename Options, typename... Arguments>
Tensor Call(O o, const Options& options, const Arguments&... arguments) {
  return Impl(Reducing(o.reduction, options)).forward(arguments...);
}

// Each row with each reduction, unless it names one.
template <typename Options>
Rows<Options> Reductions(const Rows<Options>& rows) {
  Rows<Options> all;
  for (Row<Options> row : rows) {
    all.push_back(row);
    if (!row.error.empty() || row.options.reduction != Reduction::kMean) continue;
    const std::string stem = row.name == "default" ? "" : row.name + "_";
    row.options.reduction = Reduction::kSum;
    all.push_back({stem + "sum", row.options, row.form});
    row.options.reduction = Reduction::kNone;
    all.push_back({stem + "no_reduction", row.options, row.form});
  }
  return all;
}

// The default and `rows` with each reduction, and an empty batch, which has a sum but no mean.
Rows<Loss> Usual(const Rows<Loss>& rows = {}, Reduction of_empty = Reduction::kSum) {
  return Join(Reductions(Join<Loss>({{"default", {}}}, rows)),
              {{"empty_batch", {of_empty}, kEmptyBatch}});
}

std::vector<NamedSize> ClassSizes() {
  return {{"batch", 3, 256, 1, 33}, {"classes", 5, 1000, 2, 129}};
}

Ints Scores(const Builder& b, O o) {
  Ints sample = o.trailing;
  sample.insert(sample.begin(), b.size("classes"));
  return b.Batched(sample);
}

Slot ClassWeights(Builder& b, bool wanted, const char* name = "weight") {
  return wanted ? b.Constant(name, b.Values({b.size("classes")}, kPositive)) : Builder::Absent();
}

// Every other one is 1, so that both branches are taken.
Slot Signs(Builder& b, const Ints& shape) {
  const Tensor coin = b.Integers({}, 2);
  const Tensor parity = (ref::Iota(c10::multiply_integers(shape), coin) + coin) % 2;
  return b.Constant("target", (1.0 - 2 * parity).reshape(shape));
}

Instance FinishTerms(Builder& b, O o, const Builder::Body& native, std::function<Tensor()> terms) {
  return b.Finish(native,
                  [terms = std::move(terms), o] { return ref::Reduce(terms(), o.reduction); });
}

// Losses of an input and a target of its shape.

struct Operands {
  Tensor x, target, weight, positive_weight;
};
using T = const Operands&;

enum class Target { kReal, kProbability, kSign, kCount };

Slot TargetOf(Builder& b, O o, Target target, Ints shape) {
  if (o.broadcast) shape.erase(shape.begin());
  if (target == Target::kSign) return Signs(b, shape);
  if (target == Target::kCount) return b.Constant("target", 1.0 * b.Integers(shape, 5));
  const Bounds probability = o.log_target ? Bounds{-4, 0} : kProbabilities;
  return b.Input("target", shape, target == Target::kReal ? Bounds() : probability);
}

Entry Paired(std::string module, std::string name, Bounds bounds, Target kind,
             Tensor (*native)(T, O), Tensor (*terms)(T, O), const Rows<Loss>& rows = {},
             Dtypes dtypes = kReal, std::initializer_list<Form> forms = {kNoBatch, kScalar}) {
  const auto build = [=](Builder& b, O o) {
    const Slot x = b.Input("input", Scores(b, o), o.bounds.value_or(bounds));
    const Slot target = TargetOf(b, o, kind, Scores(b, o)), weight = ClassWeights(b, o.weight);
    const Slot positive = ClassWeights(b, o.positive_weight, "pos_weight");
    return FinishTerms(
        b, o, [=] { return native({*x, *target, *weight, *positive}, o); },
        [=] { return terms({*x, *target, *weight, *positive}, o); });
  };
  return {std::move(module), std::move(name), ClassSizes(), Cases(build, Usual(rows), forms),
          dtypes};
}

Entries Regressions() {
  const Rows<Loss> broadcast = {{"broadcast", {.broadcast = true}}};
  return {
      Paired(
          "L1Loss", "l1_loss", {}, Target::kReal,
          [](T t, O o) { return Call<nn::L1LossImpl>(o, nn::L1LossOptions(), t.x, t.target); },
          [](T t, O) { return ref::AbsoluteError(t.x, t.target); }, broadcast, kRealAndComplex),
      Paired(
          "MSELoss", "mse_loss", {}, Target::kReal,
          [](T t, O o) { return Call<nn::MSELossImpl>(o, nn::MSELossOptions(), t.x, t.target); },
          [](T t, O) { return ref::SquaredError(t.x, t.target); }, broadcast),
      Paired(
          "HuberLoss", "huber_loss", {}, Target::kReal,
          [](T t, O o) {
            return Call<nn::HuberLossImpl>(o, nn::HuberLossOptions().delta(o.margin), t.x,
                                           t.target);
          },
          [](T t, O o) { return ref::Huber(t.x, t.target, o.margin); },
          {{"delta", {.margin = 0.5}},
           {"zero_delta", {.margin = 0}, kBatch, "non-positive values for delta"}}),
      Paired(
          "SmoothL1Loss", "smooth_l1_loss", {}, Target::kReal,
          [](T t, O o) {
            return Call<nn::SmoothL1LossImpl>(o, nn::SmoothL1LossOptions().beta(o.margin), t.x,
                                              t.target);
          },
          [](T t, O o) { return ref::SmoothL1(t.x, t.target, o.margin); },
          {{"beta", {.margin = 0.5}},
           {"zero_beta", {.margin = 0}},
           {"negative_beta", {.margin = -1}, kBatch, "negative values for beta"}}),
      Paired(
          "PoissonNLLLoss", "poisson_nll_loss", {}, Target::kCount,
          [](T t, O o) {
            return Call<nn::PoissonNLLLossImpl>(
                o, nn::PoissonNLLLossOptions().log_input(o.log_input).full(o.full), t.x, t.target);
          },
          [](T t, O o) { return ref::PoissonNll(t.x, t.target, o.log_input, o.full, 1e-8); },
          {{"rates", {.log_input = false, .bounds = kPositive}}, {"full", {.full = true}}}),
      Paired(
          "KLDivLoss", "kl_div", {}, Target::kProbability,
          [](T t, O o) {
            auto options = Reducing(o.reduction, nn::KLDivLossOptions().log_target(o.log_target));
            if (o.batch_mean) options.reduction(torch::kBatchMean);
            return nn::KLDivLossImpl(options).forward(t.x, t.target);
          },
          [](T t, O o) {
            const Tensor terms = ref::KlDivergence(t.x, t.target, o.log_target);
            return o.batch_mean ? terms / terms.size(0) : terms;
          },
          {{"log_target", {.log_target = true}},
           {"batch_mean", {.reduction = Reduction::kSum, .batch_mean = true}}}),
  };
}

Entries BinaryLosses() {
  const Rows<Loss> weight = {{"weight", {.weight = true}}};
  return {
      Paired(
          "BCELoss", "binary_cross_entropy", kProbabilities, Target::kProbability,
          [](T t, O o) {
            return Call<nn::BCELossImpl>(o, nn::BCELossOptions().weight(t.weight), t.x, t.target);
          },
          [](T t, O) { return ref::Affine(ref::BinaryCrossEntropy(t.x, t.target), t.weight); },
          Join(weight, {{"shapes_differ", {.broadcast = true}, kBatch, "Using a target size"}})),
      Paired(
          "BCEWithLogitsLoss", "binary_cross_entropy_with_logits", {}, Target::kProbability,
          [](T t, O o) {
            return Call<nn::BCEWithLogitsLossImpl>(
                o, nn::BCEWithLogitsLossOptions().weight(t.weight).pos_weight(t.positive_weight),
                t.x, t.target);
          },
          [](T t, O) {
            return ref::Affine(ref::BinaryCrossEntropyWithLogits(t.x, t.target, t.positive_weight),
                               t.weight);
          },
          Join(weight,
               {{"pos_weight", {.positive_weight = true}},
                {"shapes_differ", {.broadcast = true}, kBatch, "must be the same as input size"}})),
      Paired(
          "MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", {}, Target::kProbability,
          [](T t, O o) {
            return Call<nn::MultiLabelSoftMarginLossImpl>(
                o, nn::MultiLabelSoftMarginLossOptions().weight(t.weight), t.x, t.target);
          },
          [](T t, O) { return ref::MultiLabelSoftMargin(t.x, t.target, t.weight); }, weight, kReal,
          {kNoBatch}),
      Paired(
          "SoftMarginLoss", "soft_margin_loss", {}, Target::kSign,
          [](T t, O o) {
            return Call<nn::SoftMarginLossImpl>(o, nn::SoftMarginLossOptions(), t.x, t.target);
          },
          [](T t, O) { return ref::SoftMargin(t.x, t.target); },
          // Clear of the overflow that is a known issue of the other cases.
          {{"bounded", {.bounds = Bounds{-8, 8}}}}),
      Paired(
          "HingeEmbeddingLoss", "hinge_embedding_loss", {}, Target::kSign,
          [](T t, O o) {
            return Call<nn::HingeEmbeddingLossImpl>(
                o, nn::HingeEmbeddingLossOptions().margin(o.margin), t.x, t.target);
          },
          [](T t, O o) { return ref::HingeEmbedding(t.x, t.target, o.margin); },
          {{"margin", {.margin = 0.5}}}),
  };
}

// Losses of other operands.

Instance GaussianNll(Builder& b, O o) {
  constexpr double kEps = 1e-6;
  Ints shape = Scores(b, o);
  const Slot x = b.Input("input", shape), target = b.Input("target", shape);
  if (o.broadcast) shape.back() = 1;
  const Slot variance = b.Input("var", shape, kPositive);
  // libtorch has neither the module nor an operator for it.
  const auto native = [=] {
    const Tensor floored = variance->clamp_min(kEps);
    Tensor terms = 0.5 * (floored.log() + at::mse_loss(*x, *target, at::Reduction::None) / floored +
                          (o.full ? std::log(2 * std::numbers::pi) : 0));
    if (o.reduction == Reduction::kNone) return terms;
    return o.reduction == Reduction::kSum ? terms.sum() : terms.mean();
  };
  return FinishTerms(b, o, native,
                     [=] { return ref::GaussianNll(*x, *target, *variance, o.full, kEps); });
}

Instance MarginRanking(Builder& b, O o) {
  const Slot first = b.Input("input1", Scores(b, o)), second = b.Input("input2", Scores(b, o));
  const Slot signs = Signs(b, Scores(b, o));
  const auto options = nn::MarginRankingLossOptions().margin(o.margin);
  return FinishTerms(
      b, o, [=] { return Call<nn::MarginRankingLossImpl>(o, options, *first, *second, *signs); },
      [=] { return ref::MarginRanking(*first, *second, *signs, o.margin); });
}

Instance CosineEmbedding(Builder& b, O o) {
  const Slot first = b.Input("input1", Scores(b, o)), second = b.Input("input2", Scores(b, o));
  const Slot signs = Signs(b, b.Batched({}));
  const auto options = nn::CosineEmbeddingLossOptions().margin(o.margin);
  return FinishTerms(
      b, o, [=] { return Call<nn::CosineEmbeddingLossImpl>(o, options, *first, *second, *signs); },
      [=] { return ref::CosineEmbedding(*first, *second, *signs, o.margin); });
}

// If one is to be ignored, the first label is that one and the last is not.
Slot Labels(Builder& b, O o) {
  if (o.probabilities) return b.Input("target", Scores(b, o), {0, 1});
  const Tensor labels = b.Integers(b.Batched(o.trailing), b.size("classes"));
  if (o.ignored >= 0 && labels.numel() > 1) {
    labels.view(-1)[0] = o.ignored;
    labels.view(-1)[-1] = o.ignored - 1;
  }
  return b.Constant("target", labels);
}

Instance MultiMargin(Builder& b, O o) {
  const Slot x = b.Input("input", Scores(b, o)), labels = Labels(b, o),
             weight = ClassWeights(b, o.weight);
  const auto options = nn::MultiMarginLossOptions().p(o.power).margin(o.margin);
  return FinishTerms(
      b, o,
      [=] {
        return Call<nn::MultiMarginLossImpl>(o, nn::MultiMarginLossOptions(options).weight(*weight),
                                             *x, *labels);
      },
      [=] { return ref::MultiMargin(*x, *labels, *weight, o.power, o.margin); });
}

Instance MultiLabelMargin(Builder& b, O o) {
  const int64_t classes = b.size("classes");
  const Slot x = b.Input("input", Scores(b, o));
  const Tensor shuffled = b.Integers(Scores(b, o), int64_t{1} << 40).argsort();
  // The labels after the −1 are real ones, which must not count.
  const Tensor end = 1 + b.Integers(b.Batched({1}), classes - 1);
  const Slot labels = b.Constant("target", at::where(ref::Iota(classes, end) == end, -1, shuffled));
  return FinishTerms(
      b, o,
      [=] {
        return Call<nn::MultiLabelMarginLossImpl>(o, nn::MultiLabelMarginLossOptions(), *x,
                                                  *labels);
      },
      [=] { return ref::MultiLabelMargin(*x, *labels); });
}

Tensor NativeCrossEntropy(T t, O o) {
  const auto options =
      nn::CrossEntropyLossOptions().weight(t.weight).ignore_index(o.ignored).label_smoothing(
          o.smoothing);
  return Call<nn::CrossEntropyLossImpl>(o, options, t.x, t.target);
}

Tensor NativeNll(T t, O o) {
  // libtorch's module insists on a batch. Python's calls this.
  if (t.x.dim() == 1)
    return at::nll_loss_nd(t.x, t.target, t.weight, static_cast<int64_t>(o.reduction), o.ignored);
  return Call<nn::NLLLossImpl>(o, nn::NLLLossOptions().weight(t.weight).ignore_index(o.ignored),
                               t.x, t.target);
}

auto Classifying(Tensor (*native)(T, O),
                 Tensor (*decomposition)(X, X, const ref::Classification&)) {
  return [=](Builder& b, O o) {
    const Slot x = b.Input("input", Scores(b, o)), target = Labels(b, o),
               weight = ClassWeights(b, o.weight);
    return b.Finish(
        [=] { return native({*x, *target, *weight}, o); },
        [=] { return decomposition(*x, *target, {*weight, o.ignored, o.smoothing, o.reduction}); });
  };
}

Instance LinearCrossEntropy(Builder& b, O o) {
  const Slot x = b.Input("input", b.Batched({b.size("features")}));
  const Slot matrix = b.Weight("linear.weight", {b.size("classes"), b.size("features")});
  const Slot bias = o.bias ? b.Weight("linear.bias", {b.size("classes")}) : Builder::Absent();
  const Slot target = Labels(b, o), weight = ClassWeights(b, o.weight);
  return b.Finish(
      [=] { return NativeCrossEntropy({at::linear(*x, *matrix, *bias), *target, *weight}, o); },
      [=] {
        return ref::CrossEntropy(ref::Linear(*x, *matrix, *bias), *target,
                                 {*weight, o.ignored, o.smoothing, o.reduction});
      });
}

struct Ctc {
  Reduction reduction = Reduction::kMean;
  bool last_blank = false;
  // The labels come end to end, not padded.
  bool concatenated = false;
  // The first sample is too short for its labels.
  bool zero_infinity = false;
  // The log-probabilities are the input itself, not its log-softmax.
  bool leaf = false;
};

Instance BuildCtc(Builder& b, const Ctc& o) {
  const int64_t steps = b.size("sequence"), batch = b.size("batch"), classes = b.size("classes");
  const int64_t longest = steps / 2, blank = o.last_blank ? classes - 1 : 0;
  const Slot x = b.Input("input", {steps, batch, classes}, o.leaf ? Bounds{-3, 0} : Bounds());
  const Slot labels =
      b.Constant("target", b.Integers({batch, longest}, classes - 1) + (blank == 0 ? 1 : 0));
  const Tensor sample = ref::Iota(batch, *x), label_lengths = longest - sample % (longest + 1);
  const Tensor input_lengths = steps - sample % 2;
  if (o.zero_infinity) input_lengths[0] = longest - 1;
  const auto options =
      Reducing(o.reduction, nn::CTCLossOptions().blank(blank).zero_infinity(o.zero_infinity));
  const Tensor listed = ref::Iota(longest, *x) < label_lengths.unsqueeze(1);
  return b.Finish(
      [=] {
        return nn::CTCLossImpl(options).forward(
            o.leaf ? *x : x->log_softmax(2),
            o.concatenated ? labels->masked_select(listed) : *labels, input_lengths, label_lengths);
      },
      [=] {
        return ref::Ctc(o.leaf ? *x : ref::LogSoftmax(*x, 2), *labels,
                        {input_lengths, label_lengths, blank, o.zero_infinity, o.reduction});
      });
}

Entries Others() {
  const Rows<Loss> margin = {{"margin", {.margin = 0.25}}};
  const Rows<Loss> hinges =
      Join(margin, {{"squared", {.power = 2}},
                    {"weight", {.weight = true}},
                    {"cubed", {.power = 3}, kBatch, "only p == 1 and p == 2"}});
  const Rows<Loss> labelled = {{"weight", {.weight = true}},
                               {"ignore_index", {.weight = true, .ignored = 2}}};
  const Rows<Loss> spatial =
      Join(labelled, {{"images", {.weight = true, .ignored = 2, .trailing = {2, 3}}},
                      {"sequences", {.trailing = {3}}}});
  const Rows<Loss> soft = {
      {"label_smoothing", {.weight = true, .ignored = 2, .smoothing = 0.25}},
      {"probabilities", {.weight = true, .smoothing = 0.25, .probabilities = true}}};
  std::vector<NamedSize> projected = ClassSizes();
  projected.push_back({"features", 4, 1024, 1, 33});
  const bool has_linear_loss = TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14;
  return {
      {"GaussianNLLLoss", "gaussian_nll_loss", ClassSizes(),
       Cases(GaussianNll,
             Usual({{"full", {.full = true}}, {"shared_variance", {.broadcast = true}}}),
             {kNoBatch, kScalar})},
      {"MarginRankingLoss", "margin_ranking_loss", ClassSizes(),
       Cases(MarginRanking, Usual(margin), {kNoBatch, kScalar})},
      {"CosineEmbeddingLoss", "cosine_embedding_loss", ClassSizes(),
       Cases(CosineEmbedding,
             Reductions<Loss>({{"default", {.margin = 0}}, {"margin", {.margin = -0.75}}}),
             {kNoBatch})},
      // These two operators leave the sum of an empty batch unwritten, so it is no reference.
      {"MultiMarginLoss", "", ClassSizes(), Cases(MultiMargin, Usual(hinges), {kNoBatch}),
       kAccepted},
      {"", "multi_margin_loss", ClassSizes(),
       Cases(MultiMargin, Usual(hinges, Reduction::kNone), {kNoBatch})},
      {"MultiLabelMarginLoss", "", ClassSizes(), Cases(MultiLabelMargin, Usual(), {kNoBatch}),
       kAccepted},
      {"", "multilabel_margin_loss", ClassSizes(),
       Cases(MultiLabelMargin, Usual({}, Reduction::kNone), {kNoBatch})},
      {"NLLLoss", "nll_loss", ClassSizes(),
       Cases(Classifying(NativeNll, ref::Nll), Usual(spatial), {kNoBatch})},
      {"CrossEntropyLoss", "cross_entropy", ClassSizes(),
       Cases(Classifying(NativeCrossEntropy, ref::CrossEntropy),
             Usual(Join(
                 Join(spatial, soft),
                 {{"too_smooth", {.smoothing = 2}, kBatch, "label_smoothing must be between"}})),
             {kNoBatch})},
      {"LinearCrossEntropyLoss", "linear_cross_entropy", projected,
       Cases(LinearCrossEntropy, Usual(Join(Join(labelled, soft), {{"bias", {.bias = true}}})),
             {kNoBatch}),
       kReal, has_linear_loss ? "" : "needs PyTorch 2.14"},
      {"CTCLoss",
       "ctc_loss",
       {{"sequence", 6, 200, 2, 16}, {"batch", 4, 32, 1, 7}, {"classes", 4, 32, 2, 33}},
       Cases(BuildCtc,
             Join(Reductions<Ctc>({{"default", {}}, {"zero_infinity", {.zero_infinity = true}}}),
                  {{"blank", {.last_blank = true}},
                   {"concatenated", {.concatenated = true}},
                   {"leaf", {.leaf = true}}})),
       kAccepted},
  };
}

}  // namespace

Entries Losses() { return Concatenated({Regressions(), BinaryLosses(), Others()}); }

}  // namespace gradgate::catalog
