// nn.Dropout.
#include "engine/catalog/entry.h"
#include "kernels/reference/linear.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;

struct Drop {
  double p = 0.25;
  bool inplace = false;
};

Instance Dropout(Builder& b, const Drop& o) {
  const Module module("Dropout", {o.p, o.inplace});
  const bool training = b.training();
  module.SetTraining(training);
  const Slot x = b.Input("input", b.Batched({b.size("features")}));
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::Dropout(*x, training ? o.p : 0); });
}

}  // namespace

Entries Dropouts() {
  return {{"Dropout", "dropout", VectorSizes(),
           Cases<Drop>(Dropout,
                       {{"default", {}},
                        {"half", {0.5}},
                        {"nothing", {0}},
                        {"everything", {1}},
                        {"inplace", {.inplace = true}},
                        {"bad_probability", {2}, kBatch, "has to be between 0 and 1"}},
                       {kScalar, kEmptyBatch})}};
}

}  // namespace gradgate::catalog
