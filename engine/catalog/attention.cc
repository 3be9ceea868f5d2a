// Scaled dot-product attention, and nn.MultiheadAttention.
#include "engine/catalog/attention_case.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using O = const AttentionCase&;

Instance ScaledDotProduct(Builder& b, O o) {
  const auto heads = [&](const char* name, const char* length, bool grouped) {
    return b.Input(name,
                   b.Batched({grouped ? 1 : b.size("heads"), b.size(length), b.size("head_size")}));
  };
  const Slot query = heads("query", "sequence", false), key = heads("key", "memory", o.grouped),
             value = heads("value", "memory", o.grouped);
  const bool causal = o.mask == AttentionCase::kCausal;
  const Slot mask =
      causal ? Builder::Absent() : MaskSlots(b, o, "", query->size(-2), key->size(-2)).scores;
  return b.Finish(
      [=] {
        return CallFunctional("scaled_dot_product_attention",
                              {*query, *key, *value, *mask, o.dropout, causal},
                              {{"scale", o.scale}, {"enable_gqa", o.grouped}});
      },
      [=] {
        return ref::Attention(*query, *key, *value, {*mask, causal, o.scale, o.dropout}).output;
      });
}

Instance Multihead(Builder& b, O given) {
  const int64_t heads = b.size("heads"), width = Width(b, given),
                key_width = given.narrow ? width - 1 : width;
  const Module module("MultiheadAttention", {width, heads},
                      {{"dropout", given.dropout},
                       {"bias", given.bias},
                       {"add_bias_kv", given.extra_key},
                       {"add_zero_attn", given.zero_attention},
                       {"kdim", key_width},
                       {"vdim", key_width},
                       {"batch_first", given.batch_first}});
  const AttentionCase o = InMode(b, given, module);
  const bool self = o.sharing == AttentionCase::kAllSame;
  const Slot query = Sequence(b, o, "query", "sequence", width);
  const Slot key = self ? query : Sequence(b, o, "key", "memory", key_width);
  const Slot value =
      o.sharing == AttentionCase::kDistinct ? Sequence(b, o, "value", "memory", key_width) : key;
  const MaskSlots masks(b, o, "", b.size("sequence"), b.size(self ? "sequence" : "memory"));
  const NamedSlots p = b.Parameters(module);
  const auto native = [=]() -> Outputs {
    return TensorsOf(
        module({*query, *key, *value, *masks.padding, o.weights != AttentionCase::kNoWeights,
                *masks.scores, o.weights == AttentionCase::kAveraged}));
  };
  return b.Finish(FusedIfAsked(o, native), [=]() -> Outputs {
    const auto [output, weights] =
        ref::MultiheadAttention(SwapBatch(*query, o), SwapBatch(*key, o), SwapBatch(*value, o),
                                MultiheadOf(p, "", heads, o), *masks);
    if (o.weights == AttentionCase::kNoWeights) return SwapBatch(output, o);
    return {SwapBatch(output, o),
            o.weights == AttentionCase::kAveraged ? ref::Mean(weights, {1}).squeeze(1) : weights};
  });
}

}  // namespace

Entries Attention() {
  const std::vector<NamedSize> sizes = {{"batch", 2, 8, 1, 2},
                                        {"heads", 2, 8, 1, 2},
                                        {"sequence", 3, 256, 1, 33},
                                        {"memory", 4, 256, 1, 33},
                                        {"head_size", 3, 64, 1, 17}};
  const Rows<AttentionCase> options = {
      {"no_bias", {.bias = false}},
      {"bias_kv", {.mask = AttentionCase::kAdditive, .extra_key = true}},
      {"zero_attention", {.zero_attention = true}},
      {"key_is_value", {.sharing = AttentionCase::kKeyIsValue}},
      {"self_attention", {.sharing = AttentionCase::kAllSame}},
      {"kdim", {.narrow = true}},
      {"weights_per_head", {.weights = AttentionCase::kPerHead}},
      {"no_weights", {.weights = AttentionCase::kNoWeights}}};
  // Only self-attention has a fused kernel, and only with boolean masks.
  Rows<AttentionCase> fused = FusedRows({{"default", {}},
                                         {"causal", {.mask = AttentionCase::kTrueToIgnore}},
                                         {"key_padding_mask", {.padding = true}},
                                         {"weights_per_head", {.weights = AttentionCase::kPerHead}},
                                         {"no_weights", {.weights = AttentionCase::kNoWeights}}});
  for (Row<AttentionCase>& row : fused) row.options.sharing = AttentionCase::kAllSame;
  return {
      {"", "scaled_dot_product_attention", sizes,
       Cases(ScaledDotProduct,
             Join(MaskRows(), {{"boolean_mask", {.mask = AttentionCase::kTrueToSee}},
                               {"scale", {.scale = 0.25}},
                               {"grouped", {.grouped = true}}}),
             {kNoBatch})},
      {"MultiheadAttention", "", sizes,
       Cases(Multihead, Join(Join(AttentionModuleRows(), options), fused))},
      {"", "multi_head_attention", sizes, Cases(Multihead, Join(AttentionModuleRows(), options))},
  };
}

}  // namespace gradgate::catalog
