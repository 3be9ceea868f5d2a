#include "engine/catalog/loss_case.h"

namespace gradgate::catalog {

Rows<Loss> LossRows(const Rows<Loss>& rows, Reduction of_empty) {
  return Join(Reductions(Join<Loss>({{"default", {}}}, rows)),
              {{"empty_batch", {of_empty}, kEmptyBatch}});
}

std::vector<NamedSize> ClassSizes() {
  return {{"batch", 3, 256, 1, 33}, {"classes", 5, 1000, 2, 129}};
}

Ints Scores(const Builder& b, const Loss& o) {
  Ints sample = o.trailing;
  sample.insert(sample.begin(), b.size("classes"));
  return b.Batched(sample);
}

Slot ClassWeights(Builder& b, bool wanted, const char* name) {
  return wanted ? b.Constant(name, b.Values({b.size("classes")}, kPositive)) : Builder::Absent();
}

const char* NameOf(Reduction reduction) {
  return reduction == Reduction::kNone ? "none" : reduction == Reduction::kSum ? "sum" : "mean";
}

Module NewLoss(Builder& b, const char* name, const Loss& o, Keywords options, const Slot& weight) {
  options.push_back({"reduction", o.batch_mean ? "batchmean" : NameOf(o.reduction)});
  if (weight->defined()) options.push_back({"weight", *weight});
  Module module(name, {}, options);
  b.Attach(module, "weight", weight);
  return module;
}

Instance FinishTerms(Builder& b, const Loss& o, const Builder::Body& native,
                     std::function<Tensor()> terms) {
  return b.Finish(
      native, [terms = std::move(terms), o] { return reference::Reduce(terms(), o.reduction); });
}

}  // namespace gradgate::catalog
