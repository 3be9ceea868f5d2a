#include "engine/catalog/attention_case.h"

namespace gradgate::catalog {

namespace ref = reference;

Rows<AttentionCase> MaskRows() {
  return {{"default", {}},
          {"dropout", {.dropout = 0.25}},
          {"mask", {.mask = AttentionCase::kAdditive}},
          {"causal", {.mask = AttentionCase::kCausal}}};
}

Rows<AttentionCase> AttentionModuleRows() {
  return Join(MaskRows(),
              {{"key_padding_mask", {.padding = true}},
               {"batch_first",
                {.mask = AttentionCase::kTrueToIgnore, .padding = true, .batch_first = true}},
               {"indivisible", {.surplus = 1}, kBatch, "divisible by num_heads"}});
}

Rows<AttentionCase> FusedRows(Rows<AttentionCase> rows) {
  for (Row<AttentionCase>& row : rows) {
    row.name = row.name == "default" ? "fused" : "fused_" + row.name;
    row.options.fused = row.options.batch_first = true;
  }
  return rows;
}

int64_t Width(const Builder& b, const AttentionCase& o) {
  return b.size("heads") * b.size("head_size") + o.surplus;
}

Slot Sequence(Builder& b, const AttentionCase& o, const char* name, const char* length,
              int64_t width) {
  Ints shape = {b.size(length), b.size("batch"), width};
  if (o.batch_first) std::swap(shape[0], shape[1]);
  return b.Input(name, shape);
}

Tensor SwapBatch(const Tensor& x, const AttentionCase& o) {
  return o.batch_first ? x.transpose(0, 1) : x;
}

MaskSlots::MaskSlots(Builder& b, const AttentionCase& o, const std::string& stem, int64_t queries,
                     int64_t keys) {
  // Whether key j comes after row i.
  const auto later = [keys](int64_t rows) { return Arange(keys) > Arange(rows).unsqueeze(1); };
  const std::string name = stem + "mask";
  switch (o.mask) {
    case AttentionCase::kNone: break;
    case AttentionCase::kAdditive: scores = b.Constant(name, b.Values({queries, keys})); break;
    case AttentionCase::kCausal:
      scores = b.Constant(name, Where(later(queries), -ref::kInfinity, 0.0));
      break;
    case AttentionCase::kTrueToSee: scores = b.Constant(name, later(queries).logical_not()); break;
    case AttentionCase::kTrueToIgnore: scores = b.Constant(name, later(queries)); break;
  }
  if (o.padding) padding = b.Constant(stem + "key_padding_mask", later(b.size("batch")));
}

AttentionCase InMode(Builder& b, AttentionCase o, const Module& module) {
  const bool training = !o.fused && (o.dropout == 0 || b.training());
  module.SetTraining(training);
  if (!training) o.dropout = 0;
  return o;
}

ref::Projection ProjectionOf(const NamedSlots& p, const std::string& stem) {
  return {p[stem + "weight"], p[stem + "bias"]};
}

ref::Multihead MultiheadOf(const NamedSlots& p, const std::string& stem, int64_t heads,
                           const AttentionCase& o) {
  const auto [packed, bias] = ProjectionOf(p, stem + "in_proj_");
  const Tensors weights = packed.defined()
                              ? packed.chunk(3)
                              : Tensors{p[stem + "q_proj_weight"], p[stem + "k_proj_weight"],
                                        p[stem + "v_proj_weight"]};
  const Tensors biases = bias.defined() ? bias.chunk(3) : Tensors(3);
  return {.heads = heads,
          .query = {weights[0], biases[0]},
          .key = {weights[1], biases[1]},
          .value = {weights[2], biases[2]},
          .output = ProjectionOf(p, stem + "out_proj."),
          .extra_key = p[stem + "bias_k"],
          .extra_value = p[stem + "bias_v"],
          .zero_attention = o.zero_attention,
          .dropout = o.dropout};
}

Builder::Body FusedIfAsked(const AttentionCase& o, Builder::Body run) {
  if (!o.fused) return run;
  return [run = std::move(run)] {
    Outputs fused = [&] {
      const GradMode off(false);
      return run();
    }();
    if (!GradMode::enabled()) return fused;
    const Outputs ordinary = run();
    for (size_t i = 0; i < fused.tensors.size(); ++i) {
      Tensor& value = fused.tensors[i];
      if (value.defined()) value = ref::WithDerivativeOf(value, ordinary.tensors[i]);
    }
    return fused;
  };
}

}  // namespace gradgate::catalog
