// nn.Embedding and nn.EmbeddingBag.
#include "engine/catalog/entry.h"
#include "kernels/reference/linear.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;

struct Table {
  ref::Lookup lookup;
  ref::Bag bag = ref::Bag::kMean;
  bool int32 = false;
  // Bags are the rows of a matrix of indices, with no offsets.
  bool rectangular = false;
  bool last_offset = false;
  bool weights = false;
};

constexpr int64_t kWordsPerSample = 4;

// Some repeat, and one is the padding.
Slot Indices(Builder& b, const Table& o, const Ints& shape) {
  const Tensor indices = b.Integers(shape, b.size("words"));
  if (indices.numel() > 2) {
    const Tensor flat = indices.view({-1});
    flat.SetItem(0, o.lookup.padding.value_or(0));
    flat.SetItem(1, flat.Item(2));
  }
  return b.Constant("input", indices.to(o.int32 ? Dtype::kInt32 : Dtype::kInt64));
}

Module NewTable(const char* name, const Builder& b, const ref::Lookup& lookup,
                Keywords options = {}) {
  options.insert(options.end(), {{"padding_idx", lookup.padding},
                                 {"max_norm", lookup.max_norm},
                                 {"norm_type", lookup.norm_type},
                                 {"scale_grad_by_freq", lookup.scale_by_frequency}});
  return Module(name, {b.size("words"), b.size("features")}, options);
}

Instance Embedding(Builder& b, const Table& o) {
  const Module module = NewTable("Embedding", b, o.lookup);
  if (o.lookup.padding || o.lookup.max_norm || o.lookup.scale_by_frequency) b.SurrogateGradient();
  const NamedSlots p = b.Parameters(module);
  const Slot indices = Indices(b, o, b.Batched({kWordsPerSample}));
  return b.Finish([=] { return module.Forward({*indices}); },
                  [=] { return ref::Embedding(p["weight"], *indices, o.lookup); });
}

Instance EmbeddingBag(Builder& b, const Table& o) {
  const char* mode = o.bag == ref::Bag::kSum ? "sum" : o.bag == ref::Bag::kMax ? "max" : "mean";
  const Module module = NewTable("EmbeddingBag", b, o.lookup,
                                 {{"mode", mode}, {"include_last_offset", o.last_offset}});
  if (o.lookup.max_norm || o.lookup.scale_by_frequency) b.SurrogateGradient();
  const int64_t bags = b.size("batch"), count = bags * kWordsPerSample;
  const NamedSlots p = b.Parameters(module);
  const Slot indices = Indices(b, o, o.rectangular ? Ints{bags, kWordsPerSample} : Ints{count});
  const Slot weights = o.weights ? b.Input("per_sample_weights", {count}) : Builder::Absent();
  const Tensor bounds = (ref::Iota(bags + 1, *indices) * kWordsPerSample).to(indices->dtype());
  // The second bag is empty.
  if (!o.rectangular && bags > 2) bounds.SetItem(1, bounds.Item(2));
  const Tensor starts = bounds.slice(0, 0, bags);
  const Tensor offsets = o.rectangular ? Tensor() : o.last_offset ? bounds : starts;
  return b.Finish([=] { return module.Forward({*indices, offsets, *weights}); },
                  [=] {
                    return ref::EmbeddingBag(p["weight"], indices->flatten(), starts, o.bag,
                                             *weights, o.lookup);
                  });
}

}  // namespace

Entries Embeddings() {
  const std::vector<NamedSize> table = {
      {"batch", 3, 1024, 1, 33}, {"words", 7, 32000, 1, 33}, {"features", 5, 512, 1, 129}};
  const Rows<Table> lookups = {
      {"default", {}},
      {"int32", {.int32 = true}},
      {"padding_idx", {{.padding = 2}}},
      {"max_norm", {{.max_norm = 2}}},
      {"norm_type", {{.max_norm = 4, .norm_type = 1}}},
      {"scale_grad_by_freq", {{.scale_by_frequency = true}}},
      {"bad_padding_idx", {{.padding = 7}}, kBatch, "must be within num_embeddings"}};
  return {
      {"Embedding", "embedding", table,
       Cases(Embedding, lookups, {kNoBatch, kScalar, kEmptyBatch})},
      {"EmbeddingBag", "embedding_bag", table,
       Cases(EmbeddingBag,
             Join(lookups, {{"sum", {.bag = ref::Bag::kSum}},
                            {"max", {.bag = ref::Bag::kMax}},
                            {"max_padding_idx", {{.padding = 2}, ref::Bag::kMax}},
                            {"rectangular", {.rectangular = true}},
                            {"include_last_offset", {.last_offset = true}},
                            {"per_sample_weights", {.bag = ref::Bag::kSum, .weights = true}},
                            {"weighted_mean", {.weights = true}, kBatch, "per_sample_weights"}}))},
  };
}

}  // namespace gradgate::catalog
