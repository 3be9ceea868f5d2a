// Losses whose targets are class labels.
#include "engine/catalog/loss_case.h"
#include "kernels/reference/activations.h"
#include "kernels/reference/linear.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using O = const Loss&;

// If one is to be ignored, the first label is that one and the last is not.
Slot Labels(Builder& b, O o) {
  if (o.probabilities) return b.Input("target", Scores(b, o), {0, 1});
  const Tensor labels = b.Integers(b.Batched(o.trailing), b.size("classes"));
  if (o.ignored >= 0 && labels.numel() > 1) {
    labels.view({-1}).SetItem(0, o.ignored);
    labels.view({-1}).SetItem(-1, o.ignored - 1);
  }
  return b.Constant("target", labels);
}

Instance MultiMargin(Builder& b, O o) {
  const Slot x = b.Input("input", Scores(b, o)), labels = Labels(b, o),
             weight = ClassWeights(b, o.weight);
  const Module module =
      NewLoss(b, "MultiMarginLoss", o, {{"p", o.power}, {"margin", o.margin}}, weight);
  return FinishTerms(
      b, o, [=] { return module.Forward({*x, *labels}); },
      [=] { return ref::MultiMargin(*x, *labels, *weight, o.power, o.margin); });
}

Instance MultiLabelMargin(Builder& b, O o) {
  const int64_t classes = b.size("classes");
  const Slot x = b.Input("input", Scores(b, o));
  const Tensor shuffled = b.Permutations(Scores(b, o));
  // The labels after the −1 are real ones, which must not count.
  const Tensor end = 1 + b.Integers(b.Batched({1}), classes - 1);
  const Slot labels = b.Constant("target", Where(ref::Iota(classes, end) == end, -1, shuffled));
  const Module module = NewLoss(b, "MultiLabelMarginLoss", o);
  return FinishTerms(
      b, o, [=] { return module.Forward({*x, *labels}); },
      [=] { return ref::MultiLabelMargin(*x, *labels); });
}

// The options that differ from the defaults.
Keywords LabelOptions(O o) {
  Keywords options;
  if (o.ignored != Loss().ignored) options.push_back({"ignore_index", o.ignored});
  if (o.smoothing != 0) options.push_back({"label_smoothing", o.smoothing});
  return options;
}

auto Classifying(const char* name, decltype(&ref::Nll) decomposition) {
  return [=](Builder& b, O o) {
    const Slot x = b.Input("input", Scores(b, o)), target = Labels(b, o),
               weight = ClassWeights(b, o.weight);
    const Module module = NewLoss(b, name, o, LabelOptions(o), weight);
    return b.Finish(
        [=] { return module.Forward({*x, *target}); },
        [=] { return decomposition(*x, *target, {*weight, o.ignored, o.smoothing, o.reduction}); });
  };
}

Module NewLinearLoss(Builder& b, O o, const Slot& weight) {
  Keywords options = LabelOptions(o);
  options.insert(options.end(),
                 {{"in_features", b.size("features")}, {"num_classes", b.size("classes")}});
  if (o.bias) options.push_back({"bias", true});
  if (o.chunked) {
    options.push_back({"options", Module("LinearCrossEntropyOptions", {},
                                         {{"batch_chunk_size", 2}, {"allow_retain_graph", true}})});
  }
  return NewLoss(b, "LinearCrossEntropyLoss", o, options, weight);
}

// Without `one_module`, a linear layer and then the cross entropy, which every release has.
Instance LinearCrossEntropy(bool one_module, Builder& b, O o) {
  const Slot x = b.Input("input", b.Batched({b.size("features")}));
  const Slot matrix = b.Weight("linear.weight", {b.size("classes"), b.size("features")});
  const Slot bias = o.bias ? b.Weight("linear.bias", {b.size("classes")}) : Builder::Absent();
  const Slot target = Labels(b, o), weight = ClassWeights(b, o.weight);
  const Module module = one_module ? NewLinearLoss(b, o, weight)
                                   : NewLoss(b, "CrossEntropyLoss", o, LabelOptions(o), weight);
  if (one_module) {
    b.Attach(module.Attr("linear"), "weight", matrix);
    b.Attach(module.Attr("linear"), "bias", bias);
  }
  return b.Finish(
      [=] {
        return module.Forward(
            {one_module ? *x : CallFunctional("linear", {*x, *matrix, *bias}), *target});
      },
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
  const Tensor sample = ref::Iota(batch, *x);
  const Tensor label_lengths = longest - ref::Remainder(sample, longest + 1);
  const Tensor input_lengths = steps - ref::Remainder(sample, 2);
  if (o.zero_infinity) input_lengths.SetItem(0, longest - 1);
  const Module module("CTCLoss", {blank, NameOf(o.reduction), o.zero_infinity});
  const Tensor listed = ref::Iota(longest, *x) < label_lengths.unsqueeze(1);
  return b.Finish(
      [=] {
        return module.Forward({o.leaf ? *x : x->log_softmax(2),
                               o.concatenated ? labels->Call("masked_select", {listed}) : *labels,
                               input_lengths, label_lengths});
      },
      [=] {
        return ref::Ctc(o.leaf ? *x : ref::LogSoftmax(*x, 2), *labels,
                        {input_lengths, label_lengths, blank, o.zero_infinity, o.reduction});
      });
}

}  // namespace

Entries ClassLosses() {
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
  const Rows<Loss> linear = LossRows(Join(Join(labelled, soft), {{"bias", {.bias = true}}}));
  const Rows<Loss> chunked =
      Reductions<Loss>({{"chunked", {.weight = true, .ignored = 2, .chunked = true}}});
  return {
      // These two operators leave the sum of an empty batch unwritten, so it is no reference.
      {"MultiMarginLoss", "", ClassSizes(), Cases(MultiMargin, LossRows(hinges), {kNoBatch}),
       kAccepted},
      {"", "multi_margin_loss", ClassSizes(),
       Cases(MultiMargin, LossRows(hinges, Reduction::kNone), {kNoBatch})},
      {"MultiLabelMarginLoss", "", ClassSizes(), Cases(MultiLabelMargin, LossRows(), {kNoBatch}),
       kAccepted},
      {"", "multilabel_margin_loss", ClassSizes(),
       Cases(MultiLabelMargin, LossRows({}, Reduction::kNone), {kNoBatch})},
      {"NLLLoss", "nll_loss", ClassSizes(),
       Cases(Classifying("NLLLoss", ref::Nll), LossRows(spatial), {kNoBatch})},
      {"CrossEntropyLoss", "cross_entropy", ClassSizes(),
       Cases(Classifying("CrossEntropyLoss", ref::CrossEntropy),
             LossRows(Join(
                 Join(spatial, soft),
                 {{"too_smooth", {.smoothing = 2}, kBatch, "label_smoothing must be between"}})),
             {kNoBatch})},
      {"LinearCrossEntropyLoss", "", projected,
       Cases(std::bind_front(LinearCrossEntropy, true), Join(linear, chunked), {kNoBatch})},
      {"", "linear_cross_entropy", projected,
       Cases(std::bind_front(LinearCrossEntropy, false), linear, {kNoBatch})},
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

}  // namespace gradgate::catalog
