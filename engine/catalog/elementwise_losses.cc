// Losses that compare each element, or each sample, of their input with a target.
#include "engine/catalog/loss_case.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using O = const Loss&;

// The modules' defaults.
constexpr double kPoissonEps = 1e-8, kGaussianEps = 1e-6;

// Every other one is 1, so that both branches are taken.
Slot Signs(Builder& b, const Ints& shape) {
  const Tensor coin = b.Integers({}, 2);
  const Tensor parity = ref::Remainder(ref::Iota(ElementCount(shape), coin) + coin, 2);
  return b.Constant("target", (1.0 - 2 * parity).reshape(shape));
}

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

Keywords NoOptions(O /*o*/) { return {}; }

// A loss of an input and a target of its shape.
Entry Paired(const char* module_name, const char* name, Bounds bounds, Target kind,
             Keywords (*options)(O), Tensor (*terms)(T, O), const Rows<Loss>& rows = {},
             Dtypes dtypes = kReal, std::initializer_list<Form> forms = {kNoBatch, kScalar}) {
  const auto build = [=](Builder& b, O o) {
    const Slot x = b.Input("input", Scores(b, o), o.bounds.value_or(bounds));
    const Slot target = TargetOf(b, o, kind, Scores(b, o)), weight = ClassWeights(b, o.weight);
    const Slot positive = ClassWeights(b, o.positive_weight, "pos_weight");
    const Module module = NewLoss(b, module_name, o, options(o), weight);
    b.Attach(module, "pos_weight", positive);
    return FinishTerms(
        b, o, [=] { return module.Forward({*x, *target}); },
        [=] { return terms({*x, *target, *weight, *positive}, o); });
  };
  return {module_name, name, ClassSizes(), Cases(build, LossRows(rows), forms), dtypes};
}

Entries Regressions() {
  const Rows<Loss> broadcast = {{"broadcast", {.broadcast = true}}};
  return {
      Paired(
          "L1Loss", "l1_loss", {}, Target::kReal, NoOptions,
          [](T t, O) { return ref::AbsoluteError(t.x, t.target); }, broadcast, kRealAndComplex),
      Paired(
          "MSELoss", "mse_loss", {}, Target::kReal, NoOptions,
          [](T t, O) { return ref::SquaredError(t.x, t.target); }, broadcast),
      Paired(
          "HuberLoss", "huber_loss", {}, Target::kReal,
          [](O o) -> Keywords { return {{"delta", o.margin}}; },
          [](T t, O o) { return ref::Huber(t.x, t.target, o.margin); },
          {{"delta", {.margin = 0.5}},
           {"zero_delta", {.margin = 0}, kBatch, "non-positive values for delta"}}),
      Paired(
          "SmoothL1Loss", "smooth_l1_loss", {}, Target::kReal,
          [](O o) -> Keywords { return {{"beta", o.margin}}; },
          [](T t, O o) { return ref::SmoothL1(t.x, t.target, o.margin); },
          {{"beta", {.margin = 0.5}},
           {"zero_beta", {.margin = 0}},
           {"negative_beta", {.margin = -1}, kBatch, "negative values for beta"}}),
      Paired(
          "PoissonNLLLoss", "poisson_nll_loss", {}, Target::kCount,
          [](O o) -> Keywords {
            return {{"log_input", o.log_input}, {"full", o.full}, {"eps", kPoissonEps}};
          },
          [](T t, O o) { return ref::PoissonNll(t.x, t.target, o.log_input, o.full, kPoissonEps); },
          {{"rates", {.log_input = false, .bounds = kPositive}}, {"full", {.full = true}}}),
      Paired(
          "KLDivLoss", "kl_div", {}, Target::kProbability,
          [](O o) -> Keywords { return {{"log_target", o.log_target}}; },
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
          "BCELoss", "binary_cross_entropy", kProbabilities, Target::kProbability, NoOptions,
          [](T t, O) { return ref::Affine(ref::BinaryCrossEntropy(t.x, t.target), t.weight); },
          Join(weight, {{"shapes_differ", {.broadcast = true}, kBatch, "Using a target size"}})),
      Paired(
          "BCEWithLogitsLoss", "binary_cross_entropy_with_logits", {}, Target::kProbability,
          NoOptions,
          [](T t, O) {
            return ref::Affine(ref::BinaryCrossEntropyWithLogits(t.x, t.target, t.positive_weight),
                               t.weight);
          },
          Join(weight,
               {{"pos_weight", {.positive_weight = true}},
                {"shapes_differ", {.broadcast = true}, kBatch, "must be the same as input size"}})),
      Paired("MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", {}, Target::kProbability,
             NoOptions, [](T t, O) { return ref::MultiLabelSoftMargin(t.x, t.target, t.weight); },
             weight, kReal, {kNoBatch}),
      Paired("SoftMarginLoss", "soft_margin_loss", {}, Target::kSign, NoOptions,
             [](T t, O) { return ref::SoftMargin(t.x, t.target); },
             // Too small for the overflow that is a known issue of the other cases.
             {{"bounded", {.bounds = Bounds{-8, 8}}}}),
      Paired(
          "HingeEmbeddingLoss", "hinge_embedding_loss", {}, Target::kSign,
          [](O o) -> Keywords { return {{"margin", o.margin}}; },
          [](T t, O o) { return ref::HingeEmbedding(t.x, t.target, o.margin); },
          {{"margin", {.margin = 0.5}}}),
  };
}

Instance GaussianNll(Builder& b, O o) {
  const Module module = NewLoss(b, "GaussianNLLLoss", o, {{"full", o.full}, {"eps", kGaussianEps}});
  Ints shape = Scores(b, o);
  const Slot x = b.Input("input", shape), target = b.Input("target", shape);
  if (o.broadcast) shape.back() = 1;
  const Slot variance = b.Input("var", shape, kPositive);
  return FinishTerms(
      b, o, [=] { return module.Forward({*x, *target, *variance}); },
      [=] { return ref::GaussianNll(*x, *target, *variance, o.full, kGaussianEps); });
}

// A loss of two inputs and a sign: one for each element, or with `per_sample` for each sample.
auto Signed(const char* name, bool per_sample, decltype(&ref::MarginRanking) terms) {
  return [=](Builder& b, O o) {
    const Module module = NewLoss(b, name, o, {{"margin", o.margin}});
    const Slot first = b.Input("input1", Scores(b, o)), second = b.Input("input2", Scores(b, o));
    const Slot signs = Signs(b, per_sample ? b.Batched({}) : Scores(b, o));
    return FinishTerms(
        b, o, [=] { return module.Forward({*first, *second, *signs}); },
        [=] { return terms(*first, *second, *signs, o.margin); });
  };
}

Entries OfThreeTensors() {
  return {
      {"GaussianNLLLoss", "gaussian_nll_loss", ClassSizes(),
       Cases(GaussianNll,
             LossRows({{"full", {.full = true}}, {"shared_variance", {.broadcast = true}}}),
             {kNoBatch, kScalar})},
      {"MarginRankingLoss", "margin_ranking_loss", ClassSizes(),
       Cases(Signed("MarginRankingLoss", false, ref::MarginRanking),
             LossRows({{"margin", {.margin = 0.25}}}), {kNoBatch, kScalar})},
      {"CosineEmbeddingLoss", "cosine_embedding_loss", ClassSizes(),
       Cases(Signed("CosineEmbeddingLoss", true, ref::CosineEmbedding),
             Reductions<Loss>({{"default", {.margin = 0}}, {"margin", {.margin = -0.75}}}),
             {kNoBatch})},
  };
}

}  // namespace

Entries ElementwiseLosses() {
  return Concatenated({Regressions(), BinaryLosses(), OfThreeTensors()});
}

}  // namespace gradgate::catalog
