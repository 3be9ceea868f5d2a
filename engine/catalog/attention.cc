#include "kernels/reference/attention.h"

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/transformer.h>
#include <torch/nn/modules/transformercoder.h>
#include <torch/nn/modules/transformerlayer.h>

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;

struct Attend {
  double dropout = 0;
  enum { kNone, kAdditive, kBoolean, kCausal } mask = kNone;
  bool padding = false;
  bool bias = true;
  bool extra_key = false;
  bool zero_attention = false;
  // Which of query, key and value are one tensor.
  enum { kDistinct, kKeyIsValue, kAllSame } sharing = kDistinct;
  // Keys and values have another width than queries.
  bool narrow = false;
  enum { kAveraged, kPerHead, kNoWeights } weights = kAveraged;
  std::optional<double> scale;
  // One head of keys and values serves all.
  bool grouped = false;
  bool gelu = false;
  int64_t layers = 1;
  bool final_norm = false;
  // Added to the width, which the heads must divide.
  int64_t surplus = 0;
};

using O = const Attend&;

int64_t Width(const Builder& b, O o) { return b.size("heads") * b.size("head_size") + o.surplus; }

Slot Sequence(Builder& b, const char* name, const char* length, int64_t width) {
  return b.Input(name, {b.size(length), b.size("batch"), width});
}

// Every query can see the first key, since a softmax over nothing has no value.
struct MaskSlots {
  Slot scores = Builder::Absent(), padding = Builder::Absent();

  MaskSlots(Builder& b, O o, const std::string& stem, int64_t queries, int64_t keys) {
    const Tensor key = at::arange(keys);
    const Tensor future = key > at::arange(queries).unsqueeze(1);
    if (o.mask != Attend::kNone) {
      scores = b.Constant(stem + "mask", o.mask == Attend::kAdditive ? b.Values({queries, keys})
                                         : o.mask == Attend::kBoolean
                                             ? future.logical_not()
                                             : at::where(future, -ref::kInfinity, 0.0));
    }
    if (o.padding)
      padding =
          b.Constant(stem + "key_padding_mask", key > at::arange(b.size("batch")).unsqueeze(1));
  }

  ref::Masks operator*() const { return {*scores, *padding}; }
};

// The dropout rate in this mode.
double SetMode(Builder& b, O o, nn::Module& module) {
  module.train(o.dropout == 0 || b.training());
  return module.is_training() ? o.dropout : 0;
}

// Each Adopt hands a module's parameters to the builder, and returns what reads them at a call.
template <typename Weights>
using Reader = std::function<Weights()>;

template <typename Weights, typename Impl>
Reader<Weights> AdoptAffine(Builder& b, const std::string& stem, Impl& module) {
  const Slot weight = b.Parameter(stem + "weight", module.weight);
  const Slot bias = b.Parameter(stem + "bias", module.bias);
  return [=] { return Weights{*weight, *bias}; };
}

Reader<ref::Multihead> Adopt(Builder& b, const std::string& stem, nn::MultiheadAttentionImpl& m,
                             double dropout) {
  const Slot packed = b.Parameter(stem + "in_proj_weight", m.in_proj_weight);
  const Slot biases = b.Parameter(stem + "in_proj_bias", m.in_proj_bias);
  const std::vector<Slot> separate = {b.Parameter(stem + "q_proj_weight", m.q_proj_weight),
                                      b.Parameter(stem + "k_proj_weight", m.k_proj_weight),
                                      b.Parameter(stem + "v_proj_weight", m.v_proj_weight)};
  const Slot key = b.Parameter(stem + "bias_k", m.bias_k),
             value = b.Parameter(stem + "bias_v", m.bias_v);
  const auto output = AdoptAffine<ref::Projection>(b, stem + "out_proj.", *m.out_proj);
  return [=, options = m.options] {
    const auto part = [&](size_t i) -> ref::Projection {
      return {packed->defined() ? packed->chunk(3)[i] : *separate[i],
              biases->defined() ? biases->chunk(3)[i] : Tensor()};
    };
    return ref::Multihead{
        options.num_heads(),     part(0), part(1), part(2), output(), *key, *value,
        options.add_zero_attn(), dropout};
  };
}

template <typename Layer>
Reader<ref::TransformerLayer> AdoptLayer(Builder& b, const std::string& stem, Layer& m, bool gelu,
                                         double dropout) {
  const auto self = Adopt(b, stem + "self_attn.", *m.self_attn, dropout);
  const auto expand = AdoptAffine<ref::Projection>(b, stem + "linear1.", *m.linear1);
  const auto contract = AdoptAffine<ref::Projection>(b, stem + "linear2.", *m.linear2);
  std::vector norms = {AdoptAffine<ref::Norm>(b, stem + "norm1.", *m.norm1),
                       AdoptAffine<ref::Norm>(b, stem + "norm2.", *m.norm2)};
  Reader<ref::Multihead> cross;
  if constexpr (std::is_same_v<Layer, nn::TransformerDecoderLayerImpl>) {
    cross = Adopt(b, stem + "multihead_attn.", *m.multihead_attn, dropout);
    norms.push_back(AdoptAffine<ref::Norm>(b, stem + "norm3.", *m.norm3));
  }
  return [=] {
    ref::TransformerLayer layer{self(), std::nullopt, expand(), contract(), {}, gelu, dropout};
    if (cross) layer.cross_attention = cross();
    for (const auto& norm : norms) layer.norms.push_back(norm());
    return layer;
  };
}

using Coder = std::function<Tensor(Tensor, const ref::Masks&, const ref::Memory&)>;

template <typename Layer, typename Stack>
Coder AdoptStack(Builder& b, const std::string& stem, Stack& m, bool gelu, double dropout) {
  std::vector<Reader<ref::TransformerLayer>> layers;
  layers.reserve(m.layers->size());
  for (size_t i = 0; i < m.layers->size(); ++i) {
    layers.push_back(AdoptLayer(b, stem + "layers." + std::to_string(i) + ".",
                                m.layers->template at<Layer>(i), gelu, dropout));
  }
  Reader<ref::Norm> norm;
  if (!m.norm.is_empty())
    norm = AdoptAffine<ref::Norm>(b, stem + "norm.", m.norm.template get<nn::LayerNormImpl>());
  return [=](Tensor x, const ref::Masks& masks, const ref::Memory& memory) {
    for (const auto& layer : layers) x = ref::Transform(x, layer(), masks, memory);
    return norm ? ref::LayerNorm(x, 1, norm()) : x;
  };
}

template <typename Options>
Options LayerOptions(const Builder& b, O o) {
  auto options = Options(Width(b, o), b.size("heads"))
                     .dim_feedforward(b.size("feedforward"))
                     .dropout(o.dropout);
  if (o.gelu) options.activation(torch::kGELU);
  return options;
}

Instance ScaledDotProduct(Builder& b, O o) {
  const auto heads = [&](const char* name, const char* length, bool grouped) {
    return b.Input(name,
                   b.Batched({grouped ? 1 : b.size("heads"), b.size(length), b.size("head_size")}));
  };
  const Slot query = heads("query", "sequence", false), key = heads("key", "memory", o.grouped),
             value = heads("value", "memory", o.grouped);
  const bool causal = o.mask == Attend::kCausal;
  const Slot mask =
      causal ? Builder::Absent() : MaskSlots(b, o, "", query->size(-2), key->size(-2)).scores;
  return b.Finish(
      [=] {
        return at::scaled_dot_product_attention(
            *query, *key, *value, mask->defined() ? std::optional(*mask) : std::nullopt, o.dropout,
            causal, o.scale, o.grouped);
      },
      [=] {
        return ref::Attention(*query, *key, *value, {*mask, causal, o.scale, o.dropout}).output;
      });
}

Instance Multihead(Builder& b, O o) {
  const int64_t width = Width(b, o), key_width = o.narrow ? width - 1 : width;
  nn::MultiheadAttention module(nn::MultiheadAttentionOptions(width, b.size("heads"))
                                    .dropout(o.dropout)
                                    .bias(o.bias)
                                    .add_bias_kv(o.extra_key)
                                    .add_zero_attn(o.zero_attention)
                                    .kdim(key_width)
                                    .vdim(key_width));
  const Slot query = Sequence(b, "query", "sequence", width);
  const Slot key = o.sharing == Attend::kAllSame ? query : Sequence(b, "key", "memory", key_width);
  const Slot value =
      o.sharing == Attend::kDistinct ? Sequence(b, "value", "memory", key_width) : key;
  const MaskSlots masks(b, o, "", query->size(0), key->size(0));
  const auto layer = Adopt(b, "", *module, SetMode(b, o, *module));
  return b.Finish(
      [=]() mutable -> Outputs {
        return module->forward(*query, *key, *value, *masks.padding,
                               o.weights != Attend::kNoWeights, *masks.scores,
                               o.weights == Attend::kAveraged);
      },
      [=]() -> Outputs {
        const auto [output, weights] =
            ref::MultiheadAttention(*query, *key, *value, layer(), *masks);
        if (o.weights == Attend::kNoWeights) return output;
        return {output,
                o.weights == Attend::kAveraged ? ref::Mean(weights, {1}).squeeze(1) : weights};
      });
}

// A sequence that attends to itself.
struct Source {
  Slot x;
  MaskSlots masks;

  Source(Builder& b, O o, const char* name, const char* length)
      : x(Sequence(b, name, length, Width(b, o))),
        masks(b, o, std::string(name) + "_", x->size(0), x->size(0)) {}
};

Instance EncoderLayer(Builder& b, O o) {
  nn::TransformerEncoderLayer module(LayerOptions<nn::TransformerEncoderLayerOptions>(b, o));
  const Source src(b, o, "src", "sequence");
  const auto layer = AdoptLayer(b, "", *module, o.gelu, SetMode(b, o, *module));
  return b.Finish(
      [=]() mutable { return module->forward(*src.x, *src.masks.scores, *src.masks.padding); },
      [=] { return ref::Transform(*src.x, layer(), *src.masks); });
}

Instance Encoder(Builder& b, O o) {
  nn::TransformerEncoderOptions options(LayerOptions<nn::TransformerEncoderLayerOptions>(b, o),
                                        o.layers);
  if (o.final_norm) options.norm(nn::AnyModule(nn::LayerNorm(nn::LayerNormOptions({Width(b, o)}))));
  nn::TransformerEncoder module(options);
  const Source src(b, o, "src", "sequence");
  const Coder encode =
      AdoptStack<nn::TransformerEncoderLayerImpl>(b, "", *module, o.gelu, SetMode(b, o, *module));
  return b.Finish(
      [=]() mutable { return module->forward(*src.x, *src.masks.scores, *src.masks.padding); },
      [=] { return encode(*src.x, *src.masks, {}); });
}

Instance DecoderLayer(Builder& b, O o) {
  nn::TransformerDecoderLayer module(LayerOptions<nn::TransformerDecoderLayerOptions>(b, o));
  const Source tgt(b, o, "tgt", "sequence");
  const Slot memory = Sequence(b, "memory", "memory", Width(b, o));
  const MaskSlots cross(b, o, "memory_", tgt.x->size(0), memory->size(0));
  const auto layer = AdoptLayer(b, "", *module, o.gelu, SetMode(b, o, *module));
  return b.Finish(
      [=]() mutable {
        return module->forward(*tgt.x, *memory, *tgt.masks.scores, *cross.scores,
                               *tgt.masks.padding, *cross.padding);
      },
      [=] { return ref::Transform(*tgt.x, layer(), *tgt.masks, {*memory, *cross}); });
}

Instance Transformer(Builder& b, O o) {
  nn::Transformer module(
      LayerOptions<nn::TransformerOptions>(b, o).num_encoder_layers(o.layers).num_decoder_layers(
          o.layers));
  const Source src(b, o, "src", "memory"), tgt(b, o, "tgt", "sequence");
  const MaskSlots cross(b, o, "memory_", tgt.x->size(0), src.x->size(0));
  const double dropout = SetMode(b, o, *module);
  const Coder encode = AdoptStack<nn::TransformerEncoderLayerImpl>(
      b, "encoder.", module->encoder.get<nn::TransformerEncoderImpl>(), o.gelu, dropout);
  const Coder decode = AdoptStack<nn::TransformerDecoderLayerImpl>(
      b, "decoder.", module->decoder.get<nn::TransformerDecoderImpl>(), o.gelu, dropout);
  return b.Finish(
      [=]() mutable {
        return module->forward(*src.x, *tgt.x, *src.masks.scores, *tgt.masks.scores, *cross.scores,
                               *src.masks.padding, *tgt.masks.padding, *cross.padding);
      },
      [=] {
        const Tensor memory = encode(*src.x, *src.masks, {});
        return decode(*tgt.x, *tgt.masks, {memory, *cross});
      });
}

}  // namespace

Entries Attention() {
  const NamedSize batch{"batch", 2, 8, 1, 2}, heads{"heads", 2, 8, 1, 2};
  const std::vector<NamedSize> attention = {batch,
                                            heads,
                                            {"sequence", 3, 256, 1, 33},
                                            {"memory", 4, 256, 1, 33},
                                            {"head_size", 3, 64, 1, 17}};
  // Its parts are swept under their own names.
  const std::vector<NamedSize> encoder = {batch,
                                          heads,
                                          {"sequence", 3, 256, 1, 7},
                                          {"head_size", 3, 64, 3, 3},
                                          {"feedforward", 5, 2048, 5, 5}};
  std::vector<NamedSize> decoder = encoder;
  decoder.push_back({"memory", 4, 256, 4, 4});
  const Rows<Attend> masked = {{"default", {}},
                               {"dropout", {.dropout = 0.25}},
                               {"mask", {.mask = Attend::kAdditive}},
                               {"causal", {.mask = Attend::kCausal}}};
  const Rows<Attend> modules =
      Join(masked, {{"key_padding_mask", {.padding = true}},
                    {"indivisible", {.surplus = 1}, kBatch, "divisible by num_heads"}});
  const Rows<Attend> layers = Join(modules, {{"gelu", {.gelu = true}}});
  const Rows<Attend> stacks = Join(layers, {{"layers", {.layers = 2}}});
  // libtorch applies a padding mask in float32 and float64 only.
  return {
      {"", "scaled_dot_product_attention", attention,
       Cases(ScaledDotProduct,
             Join(masked, {{"boolean_mask", {.mask = Attend::kBoolean}},
                           {"scale", {.scale = 0.25}},
                           {"grouped", {.grouped = true}}}),
             {kNoBatch})},
      {"MultiheadAttention", "multi_head_attention", attention,
       Cases(Multihead, Join(modules, {{"no_bias", {.bias = false}},
                                       {"bias_kv", {.mask = Attend::kAdditive, .extra_key = true}},
                                       {"zero_attention", {.zero_attention = true}},
                                       {"key_is_value", {.sharing = Attend::kKeyIsValue}},
                                       {"self_attention", {.sharing = Attend::kAllSame}},
                                       {"kdim", {.narrow = true}},
                                       {"weights_per_head", {.weights = Attend::kPerHead}},
                                       {"no_weights", {.weights = Attend::kNoWeights}}})),
       kAccepted},
      {"TransformerEncoderLayer", "transformer_encoder_layer", encoder, Cases(EncoderLayer, layers),
       kAccepted},
      {"TransformerDecoderLayer", "transformer_decoder_layer", decoder, Cases(DecoderLayer, layers),
       kAccepted},
      {"TransformerEncoder", "", encoder,
       Cases(Encoder, Join(stacks, {{"final_norm", {.final_norm = true}}})), kAccepted},
      {"Transformer", "", decoder, Cases(Transformer, stacks), kAccepted},
  };
}

}  // namespace gradgate::catalog
