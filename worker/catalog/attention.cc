#include <torch/nn/modules/activation.h>

#include "worker/catalog/catalog.h"
#include "worker/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;

struct Multihead {
  double dropout = 0;
};

Instance Build(Builder& b, const Multihead& o) {
  const int64_t width = b.size("heads") * b.size("head_size");
  nn::MultiheadAttention module(
      nn::MultiheadAttentionOptions(width, b.size("heads")).dropout(o.dropout));
  if (o.dropout > 0) module->train(b.training());
  const Shape shape = {b.size("sequence"), b.size("batch"), width};
  const Slot query = b.Input("query", shape), key = b.Input("key", shape),
             value = b.Input("value", shape);
  b.Parameter("in_proj_weight", module->in_proj_weight);
  b.Parameter("in_proj_bias", module->in_proj_bias);
  b.Parameter("out_proj.weight", module->out_proj->weight);
  b.Parameter("out_proj.bias", module->out_proj->bias);
  return b.Finish([=]() mutable -> Outputs {
    const auto [output, weights] = module->forward(*query, *key, *value);
    return {output, weights};
  });
}

}  // namespace

std::vector<Subject> Attention() {
  return {Entry<Multihead>("nn.MultiheadAttention", Build,
                           {{"sequence", 3, 256, 1, 33},
                            {"batch", 2, 8, 1, 7},
                            {"heads", 2, 8, 1, 3},
                            {"head_size", 3, 64, 1, 33}},
                           {{"default", {}}, {"dropout", {0.2}}})};
}

}  // namespace gradgate::catalog
