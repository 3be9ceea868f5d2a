#include <torch/nn/modules/loss.h>

#include "worker/catalog/catalog.h"
#include "worker/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;

struct Loss {
  nn::MSELossOptions::reduction_t reduction = torch::kMean;
};

Instance CrossEntropy(Builder& b, const Loss& o) {
  nn::CrossEntropyLoss module(nn::CrossEntropyLossOptions().reduction(o.reduction));
  const Slot x = b.Input("input", {b.size("batch"), b.size("classes")});
  const Slot target =
      b.Constant("target", b.maker().Integers({b.size("batch")}, b.size("classes")));
  return b.Finish([=]() mutable { return module->forward(*x, *target); });
}

Instance MeanSquare(Builder& b, const Loss& o) {
  nn::MSELoss module(nn::MSELossOptions().reduction(o.reduction));
  const Slot x = b.Input("input", {b.size("batch"), b.size("classes")});
  const Slot target = b.Input("target", x->sizes().vec());
  return b.Finish([=]() mutable { return module->forward(*x, *target); });
}

}  // namespace

std::vector<Subject> Losses() {
  const std::vector<NamedSize> sizes = {{"batch", 3, 256, 1, 129}, {"classes", 5, 1000, 1, 257}};
  const std::vector<Row<Loss>> rows = {
      {"default", {}}, {"sum", {torch::kSum}}, {"no_reduction", {torch::kNone}}};
  return {Entry("nn.CrossEntropyLoss", CrossEntropy, sizes, rows),
          Entry("nn.MSELoss", MeanSquare, sizes, rows)};
}

}  // namespace gradgate::catalog
