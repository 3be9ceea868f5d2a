// The transformer modules.
#include "absl/strings/str_cat.h"
#include "engine/catalog/attention_case.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using O = const AttentionCase&;

Module NewModule(const char* name, const Builder& b, O o, Keywords options = {}) {
  options.insert(options.end(), {{"dim_feedforward", b.size("feedforward")},
                                 {"dropout", o.dropout},
                                 {"activation", o.gelu ? "gelu" : "relu"},
                                 {"batch_first", o.batch_first},
                                 {"norm_first", o.norm_first},
                                 {"bias", o.bias}});
  return Module(name, {Width(b, o), b.size("heads")}, options);
}

// The decomposition of a module, or of the part whose parameters' names begin with `stem`. It takes
// and returns [position, batch, feature].
class Decomposition {
 public:
  Decomposition(Builder& b, O o, const Module& module)
      : o_(InMode(b, o, module)), heads_(b.size("heads")), p_(b.Parameters(module)) {}

  // With a memory, it is a decoder's layer.
  Tensor Layer(const std::string& stem, const Tensor& x, const ref::Masks& masks,
               const ref::Memory& memory = {}) const {
    ref::TransformerLayer layer{.self_attention = MultiheadOf(p_, stem + "self_attn.", heads_, o_),
                                .expand = ProjectionOf(p_, stem + "linear1."),
                                .contract = ProjectionOf(p_, stem + "linear2."),
                                .norms = {NormOf(stem + "norm1."), NormOf(stem + "norm2.")},
                                .gelu = o_.gelu,
                                .norm_first = o_.norm_first,
                                .dropout = o_.dropout};
    if (memory.values.defined()) {
      layer.cross_attention = MultiheadOf(p_, stem + "multihead_attn.", heads_, o_);
      layer.norms.push_back(NormOf(stem + "norm3."));
    }
    return ref::Transform(x, layer, masks, memory);
  }

  Tensor Layers(const std::string& stem, Tensor x, const ref::Masks& masks,
                const ref::Memory& memory = {}) const {
    for (int64_t i = 0; i < o_.layers; ++i)
      x = Layer(absl::StrCat(stem, "layers.", i, "."), x, masks, memory);
    const ref::Norm last = NormOf(stem + "norm.");
    return last.weight.defined() ? ref::LayerNorm(x, 1, last) : x;
  }

 private:
  ref::Norm NormOf(const std::string& stem) const {
    return {p_[stem + "weight"], p_[stem + "bias"]};
  }

  AttentionCase o_;
  int64_t heads_;
  NamedSlots p_;
};

// A sequence that attends to itself.
struct Source {
  Slot x;
  MaskSlots masks;

  Source(Builder& b, O o, const char* name, const char* length)
      : x(Sequence(b, o, name, length, Width(b, o))),
        masks(b, o, std::string(name) + "_", b.size(length), b.size(length)) {}
};

Instance EncoderLayer(Builder& b, O o) {
  const Module module = NewModule("TransformerEncoderLayer", b, o);
  const Source src(b, o, "src", "sequence");
  const Decomposition parts(b, o, module);
  return b.Finish(
      FusedIfAsked(o,
                   [=] { return module.Forward({*src.x, *src.masks.scores, *src.masks.padding}); }),
      [=] { return SwapBatch(parts.Layer("", SwapBatch(*src.x, o), *src.masks), o); });
}

Instance Encoder(Builder& b, O o) {
  const py::Object norm = o.final_norm ? Module("LayerNorm", {Width(b, o)}) : py::Object();
  const Module module("TransformerEncoder",
                      {NewModule("TransformerEncoderLayer", b, o), o.layers, norm});
  const Source src(b, o, "src", "sequence");
  const Decomposition parts(b, o, module);
  // In inference the module drops the padding, by way of a nested tensor, and its outputs there
  // have no meaning.
  const auto unpadded = [=](const Tensor& y) {
    return o.fused && o.padding ? Where(src.masks.padding->unsqueeze(2), 0, y) : y;
  };
  return b.Finish(
      FusedIfAsked(o,
                   [=] {
                     return unpadded(
                         module.Forward({*src.x, *src.masks.scores, *src.masks.padding}));
                   }),
      [=] { return unpadded(SwapBatch(parts.Layers("", SwapBatch(*src.x, o), *src.masks), o)); });
}

Instance DecoderLayer(Builder& b, O o) {
  const Module module = NewModule("TransformerDecoderLayer", b, o);
  const Source tgt(b, o, "tgt", "sequence");
  const Slot memory = Sequence(b, o, "memory", "memory", Width(b, o));
  const MaskSlots cross(b, o, "memory_", b.size("sequence"), b.size("memory"));
  const Decomposition parts(b, o, module);
  return b.Finish(
      FusedIfAsked(o,
                   [=] {
                     return module.Forward({*tgt.x, *memory, *tgt.masks.scores, *cross.scores,
                                            *tgt.masks.padding, *cross.padding});
                   }),
      [=] {
        return SwapBatch(
            parts.Layer("", SwapBatch(*tgt.x, o), *tgt.masks, {SwapBatch(*memory, o), *cross}), o);
      });
}

Instance Transformer(Builder& b, O o) {
  const Module module = NewModule(
      "Transformer", b, o, {{"num_encoder_layers", o.layers}, {"num_decoder_layers", o.layers}});
  const Source src(b, o, "src", "memory"), tgt(b, o, "tgt", "sequence");
  const MaskSlots cross(b, o, "memory_", b.size("sequence"), b.size("memory"));
  const Decomposition parts(b, o, module);
  const auto native = [=] {
    return module.Forward({*src.x, *tgt.x, *src.masks.scores, *tgt.masks.scores, *cross.scores,
                           *src.masks.padding, *tgt.masks.padding, *cross.padding});
  };
  return b.Finish(FusedIfAsked(o, native), [=] {
    const Tensor memory = parts.Layers("encoder.", SwapBatch(*src.x, o), *src.masks);
    return SwapBatch(parts.Layers("decoder.", SwapBatch(*tgt.x, o), *tgt.masks, {memory, *cross}),
                     o);
  });
}

}  // namespace

Entries Transformers() {
  // Attention, the linear layers and the norms are swept under their own names.
  const std::vector<NamedSize> encoder = {{"batch", 2, 8, 1, 2},
                                          {"heads", 2, 8, 1, 2},
                                          {"sequence", 3, 256, 1, 7},
                                          {"head_size", 3, 64, 3, 3},
                                          {"feedforward", 5, 2048, 5, 5}};
  std::vector<NamedSize> decoder = encoder;
  decoder.push_back({"memory", 4, 256, 4, 4});
  const Row<AttentionCase> gelu{"gelu", {.gelu = true}},
      norm_first{"norm_first", {.norm_first = true}};
  const Rows<AttentionCase> shared = Join(AttentionModuleRows(), {gelu, norm_first});
  const Rows<AttentionCase> layers = Join(shared, {{"no_bias", {.bias = false}}});
  const Rows<AttentionCase> stacks = Join(shared, {{"layers", {.layers = 2}}});
  const Rows<AttentionCase> fused =
      FusedRows({{"default", {}}, {"key_padding_mask", {.padding = true}}});
  const Rows<AttentionCase> fused_encoder =
      Join(fused, FusedRows({gelu,
                             norm_first,
                             {"mask", {.mask = AttentionCase::kAdditive}},
                             {"causal", {.mask = AttentionCase::kCausal}}}));
  return {
      {"TransformerEncoderLayer", "", encoder, Cases(EncoderLayer, Join(layers, fused_encoder))},
      {"", "transformer_encoder_layer", encoder, Cases(EncoderLayer, layers)},
      {"TransformerDecoderLayer", "", decoder, Cases(DecoderLayer, Join(layers, fused))},
      {"", "transformer_decoder_layer", decoder, Cases(DecoderLayer, layers)},
      {"TransformerEncoder", "", encoder,
       Cases(Encoder, Join(Join(stacks, {{"final_norm", {.final_norm = true}}}), fused))},
      {"Transformer", "", decoder, Cases(Transformer, Join(stacks, fused))},
  };
}

}  // namespace gradgate::catalog
