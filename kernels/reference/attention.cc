#include "kernels/reference/attention.h"

#include <ATen/ops/cat.h>

#include <cmath>

#include "kernels/reference/activations.h"
#include "kernels/reference/linear.h"
#include "kernels/reference/windows.h"

namespace gradgate::reference {
namespace {

Tensor Project(const Tensor& x, const Projection& projection) {
  return Linear(x, projection.weight, projection.bias);
}

// [position, batch, feature] to [batch, head, position, feature].
Tensor Heads(const Tensor& x, int64_t heads) {
  return x.unflatten(2, {heads, -1}).permute({1, 2, 0, 3});
}

Tensor Extended(const Tensor& x, const Tensor& extra, bool zero) {
  std::vector<Tensor> parts = {x};
  if (extra.defined()) parts.push_back(extra.expand({1, x.size(1), x.size(2)}));
  if (zero) parts.push_back(x.new_zeros({1, x.size(1), x.size(2)}));
  return at::cat(parts);
}

}  // namespace

Attended Attention(const Tensor& query, const Tensor& key, const Tensor& value,
                   const Scoring& scoring) {
  const auto shared = [&](const Tensor& x) {
    const int64_t heads = query.size(-3);
    return x.index_select(-3, Iota(heads, x).floor_divide(heads / x.size(-3)));
  };
  Tensor scores = Matmul(query, shared(key).transpose(-2, -1)) *
                  scoring.scale.value_or(1 / std::sqrt(query.size(-1)));
  if (scoring.mask.defined()) {
    scores = scoring.mask.is_floating_point() ? scores + scoring.mask
                                              : at::where(scoring.mask, scores, -kInfinity);
  }
  if (scoring.causal) {
    const Tensor past = Iota(key.size(-2), key) <= Iota(query.size(-2), key).unsqueeze(1);
    scores = at::where(past, scores, -kInfinity);
  }
  const Tensor weights = Dropout(Softmax(scores, -1), scoring.dropout);
  return {Matmul(weights, shared(value)), weights};
}

Attended MultiheadAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                            const Multihead& layer, const Masks& masks) {
  const Tensor keys = Extended(Project(key, layer.key), layer.extra_key, layer.zero_attention);
  const Tensor values =
      Extended(Project(value, layer.value), layer.extra_value, layer.zero_attention);
  Tensor mask = masks.scores.defined() ? masks.scores : query.new_zeros({1, key.size(0)});
  if (masks.padding.defined())
    mask = at::where(masks.padding.unsqueeze(1).unsqueeze(1), -kInfinity, mask);
  const auto [output, weights] =
      Attention(Heads(Project(query, layer.query), layer.heads), Heads(keys, layer.heads),
                Heads(values, layer.heads),
                {.mask = Pad(mask, {0, keys.size(0) - key.size(0)}, Border::kConstant),
                 .dropout = layer.dropout});
  return {Project(output.permute({2, 0, 1, 3}).flatten(2), layer.output), weights};
}

Tensor Transform(const Tensor& x, const TransformerLayer& layer, const Masks& masks,
                 const Memory& memory) {
  Tensor y = x;
  auto norm = layer.norms.begin();
  const auto add = [&](const Tensor& change) {
    y = LayerNorm(y + Dropout(change, layer.dropout), 1, *norm++);
  };
  add(MultiheadAttention(y, y, y, layer.self_attention, masks).output);
  if (layer.cross_attention) {
    add(MultiheadAttention(y, memory.values, memory.values, *layer.cross_attention, memory.masks)
            .output);
  }
  const Tensor hidden = Project(y, layer.expand);
  add(Project(Dropout(layer.gelu ? Gelu(hidden) : Positive(hidden), layer.dropout),
              layer.contract));
  return y;
}

}  // namespace gradgate::reference
