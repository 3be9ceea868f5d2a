#include "kernels/reference/linear.h"

#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;
namespace ref = reference;

struct Dense {
  bool bias = true;
  // The input has this many features more than the module takes.
  int64_t surplus = 0;
};

Instance BuildLinear(Builder& b, const Dense& o) {
  nn::Linear module(nn::LinearOptions(b.size("in"), b.size("out")).bias(o.bias));
  const Slot x = b.Input("input", b.Batched({b.size("in") + o.surplus}));
  const Slot weight = b.Parameter("weight", module->weight),
             bias = b.Parameter("bias", module->bias);
  b.MultiplyAdds(x->numel() * b.size("out"));
  return b.Finish([=]() mutable { return module->forward(*x); },
                  [=] { return ref::Linear(*x, *weight, *bias); });
}

Instance Bilinear(Builder& b, const Dense& o) {
  nn::Bilinear module(
      nn::BilinearOptions(b.size("in1"), b.size("in2"), b.size("out")).bias(o.bias));
  const Slot first = b.Input("input1", b.Batched({b.size("in1") + o.surplus}));
  const Slot second = b.Input("input2", b.Batched({b.size("in2")}));
  const Slot weight = b.Parameter("weight", module->weight),
             bias = b.Parameter("bias", module->bias);
  return b.Finish([=]() mutable { return module->forward(*first, *second); },
                  [=] { return ref::Bilinear(*first, *second, *weight, *bias); });
}

struct Product {
  Ints left, right;
};

Instance Matmul(Builder& b, const Product& o) {
  const Slot left = b.Input("left", o.left), right = b.Input("right", o.right);
  return b.Finish([=] { return left->matmul(*right); }, [=] { return ref::Matmul(*left, *right); });
}

struct Drop {
  double p = 0.25;
  bool inplace = false;
};

Instance Dropout(Builder& b, const Drop& o) {
  nn::Dropout module(nn::DropoutOptions(o.p).inplace(o.inplace));
  const bool training = b.training();
  module->train(training);
  const Slot x = b.Input("input", b.Batched({b.size("features")}));
  return b.Finish([=]() mutable { return module->forward(*x); },
                  [=] { return ref::Dropout(*x, training ? o.p : 0); });
}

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
    indices.view(-1)[0] = o.lookup.padding.value_or(0);
    indices.view(-1)[1] = indices.view(-1)[2];
  }
  return b.Constant("input", indices.to(o.int32 ? at::kInt : at::kLong));
}

template <typename Options>
Options TableOptions(const Builder& b, const ref::Lookup& lookup) {
  return Options(b.size("words"), b.size("features"))
      .padding_idx(lookup.padding)
      .max_norm(lookup.max_norm)
      .norm_type(lookup.norm_type)
      .scale_grad_by_freq(lookup.scale_by_frequency);
}

Instance Embedding(Builder& b, const Table& o) {
  nn::Embedding module(TableOptions<nn::EmbeddingOptions>(b, o.lookup));
  if (o.lookup.padding || o.lookup.max_norm || o.lookup.scale_by_frequency) b.SurrogateGradient();
  const Slot weight = b.Parameter("weight", module->weight),
             indices = Indices(b, o, b.Batched({kWordsPerSample}));
  return b.Finish([=]() mutable { return module->forward(*indices); },
                  [=] { return ref::Embedding(*weight, *indices, o.lookup); });
}

Instance EmbeddingBag(Builder& b, const Table& o) {
  auto options =
      TableOptions<nn::EmbeddingBagOptions>(b, o.lookup).include_last_offset(o.last_offset);
  if (o.bag == ref::Bag::kSum) options.mode(torch::kSum);
  if (o.bag == ref::Bag::kMax) options.mode(torch::kMax);
  nn::EmbeddingBag module(options);
  if (o.lookup.max_norm || o.lookup.scale_by_frequency) b.SurrogateGradient();
  const int64_t bags = b.size("batch"), count = bags * kWordsPerSample;
  const Slot table = b.Parameter("weight", module->weight);
  const Slot indices = Indices(b, o, o.rectangular ? Ints{bags, kWordsPerSample} : Ints{count});
  const Slot weights = o.weights ? b.Input("per_sample_weights", {count}) : Builder::Absent();
  const Tensor bounds = ref::Iota(bags + 1, *table).mul(kWordsPerSample).to(indices->scalar_type());
  // The second bag is empty.
  if (!o.rectangular && bags > 2) bounds[1] = bounds[2];
  const Tensor starts = bounds.slice(0, 0, bags);
  const Tensor offsets = o.rectangular ? Tensor() : o.last_offset ? bounds : starts;
  return b.Finish([=]() mutable { return module->forward(*indices, offsets, *weights); },
                  [=] {
                    return ref::EmbeddingBag(*table, indices->flatten(), starts, o.bag, *weights,
                                             o.lookup);
                  });
}

}  // namespace

Entries Linear() {
  const Rows<Dense> dense = {{"default", {}}, {"no_bias", {.bias = false}}};
  const auto forms = {kNoBatch, kEmptyBatch, kExtraDims};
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
      {"Linear",
       "linear",
       {{"batch", 3, 256, 1, 129}, {"in", 5, 1024, 1, 257}, {"out", 4, 1024, 1, 257}},
       Cases(
           BuildLinear,
           Join(dense, {{"wrong_features", {.surplus = 1}, kBatch, "shapes cannot be multiplied"}}),
           forms),
       kRealAndComplex},
      {"Bilinear",
       "bilinear",
       {{"batch", 3, 256, 1, 33},
        {"in1", 5, 128, 1, 33},
        {"in2", 2, 128, 1, 33},
        {"out", 4, 64, 1, 7}},
       Cases(
           Bilinear,
           Join(dense, {{"wrong_features", {.surplus = 1}, kBatch, "does not match weight size"}}),
           forms)},
      {"",
       "matmul",
       {},
       Cases<Product>(Matmul, {{"default", {{3, 5}, {5, 4}}},
                               {"dot", {{5}, {5}}},
                               {"matrix_vector", {{3, 5}, {5}}},
                               {"vector_matrix", {{5}, {2, 5, 4}}},
                               {"batches", {{2, 3, 5}, {2, 5, 4}}},
                               {"broadcast", {{2, 1, 3, 5}, {3, 5, 4}}}}),
       kRealAndComplex},
      {"Dropout", "dropout", VectorSizes(),
       Cases<Drop>(Dropout,
                   {{"default", {}},
                    {"half", {0.5}},
                    {"nothing", {0}},
                    {"everything", {1}},
                    {"inplace", {.inplace = true}},
                    {"bad_probability", {2}, kBatch, "has to be between 0 and 1"}},
                   {kScalar, kEmptyBatch})},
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
