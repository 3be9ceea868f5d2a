#include "kernels/reference/attention.h"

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

// Appends the learned position `extra`, and one of zeros, where there are such.
Tensor Extended(const Tensor& x, const Tensor& extra, bool zero) {
  Tensors parts = {x};
  if (extra.defined()) parts.push_back(extra.expand({1, x.size(1), x.size(2)}));
  if (zero) parts.push_back(x.new_zeros({1, x.size(1), x.size(2)}));
  return parts.size() == 1 ? x : Cat(parts);
}

}  // namespace

AttentionResult Attention(const Tensor& query, const Tensor& key, const Tensor& value,
                          const AttentionOptions& options) {
  const auto shared = [heads = query.size(-3)](const Tensor& x) {
    const int64_t group = heads / x.size(-3);
    return group == 1 ? x : x.index_select(-3, Iota(heads, x).floor_divide(group));
  };
  Tensor scores = Matmul(query, shared(key).transpose(-2, -1)) *
                  options.scale.value_or(1 / std::sqrt(query.size(-1)));
  if (options.mask.defined()) {
    scores = options.mask.is_floating_point() ? scores + options.mask
                                              : Where(options.mask, scores, -kInfinity);
  }
  if (options.causal) {
    const Tensor past = Iota(key.size(-2), key) <= Iota(query.size(-2), key).unsqueeze(1);
    scores = Where(past, scores, -kInfinity);
  }
  const Tensor weights = Dropout(Softmax(scores, -1), options.dropout);
  return {Matmul(weights, shared(value)), weights};
}

AttentionResult MultiheadAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const Multihead& layer, const Masks& masks) {
  const Tensor keys = Extended(Project(key, layer.key), layer.extra_key, layer.zero_attention);
  const Tensor values =
      Extended(Project(value, layer.value), layer.extra_value, layer.zero_attention);
  Tensor mask = masks.scores;
  if (mask.defined() && !mask.is_floating_point())
    mask = Where(mask, -kInfinity, query.new_zeros({1}));
  if (masks.padding.defined()) {
    mask = Where(masks.padding.unsqueeze(1).unsqueeze(1), -kInfinity,
                 mask.defined() ? mask : query.new_zeros({1}));
  }
  const int64_t appended = keys.size(0) - key.size(0);
  if (mask.defined() && appended > 0) mask = Pad(mask, {0, appended}, Border::kConstant);
  const auto [output, weights] =
      Attention(Heads(Project(query, layer.query), layer.heads), Heads(keys, layer.heads),
                Heads(values, layer.heads), {.mask = mask, .dropout = layer.dropout});
  return {Project(output.permute({2, 0, 1, 3}).flatten(2), layer.output), weights};
}

Tensor Transform(const Tensor& x, const TransformerLayer& layer, const Masks& masks,
                 const Memory& memory) {
  Tensor y = x;
  auto norm = layer.norms.begin();
  const auto add = [&](const auto& sublayer) {
    y = y + Dropout(sublayer(layer.norm_first ? LayerNorm(y, 1, *norm) : y), layer.dropout);
    if (!layer.norm_first) y = LayerNorm(y, 1, *norm);
    ++norm;
  };
  add([&](const Tensor& z) {
    return MultiheadAttention(z, z, z, layer.self_attention, masks).output;
  });
  if (layer.cross_attention) {
    add([&](const Tensor& z) {
      return MultiheadAttention(z, memory.values, memory.values, *layer.cross_attention,
                                memory.masks)
          .output;
    });
  }
  add([&](const Tensor& z) {
    const Tensor hidden = Project(z, layer.expand);
    return Project(Dropout(layer.gelu ? Gelu(hidden) : Positive(hidden), layer.dropout),
                   layer.contract);
  });
  return y;
}

}  // namespace gradgate::reference
