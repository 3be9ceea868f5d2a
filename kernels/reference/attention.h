// Attention, and the layers of a transformer.
#pragma once

#include <optional>

#include "kernels/reference/norms.h"
#include "kernels/reference/primitives.h"

namespace gradgate::reference {

struct AttentionResult {
  Tensor output;
  // After dropout.
  Tensor weights;
};

struct AttentionOptions {
  // Added to the scores; or, if boolean, true for the keys that a query may see.
  Tensor mask;
  bool causal = false;
  // Absent: 1/√features.
  std::optional<double> scale;
  double dropout = 0;
};

// On [..., head, position, feature]. Fewer heads of keys and values are shared among the queries'.
AttentionResult Attention(const Tensor& query, const Tensor& key, const Tensor& value,
                          const AttentionOptions& options);

struct Projection {
  Tensor weight;
  Tensor bias;
};

struct Multihead {
  int64_t heads = 1;
  Projection query, key, value, output;
  // A learned key and value that follow the others, and then a pair of zeros.
  Tensor extra_key, extra_value;
  bool zero_attention = false;
  double dropout = 0;
};

struct Masks {
  // [query, key], added to the scores; or, if boolean, true for keys to ignore.
  Tensor scores;
  // [batch, key], true for keys to ignore.
  Tensor padding;
};

// On [position, batch, feature]. The weights are [batch, head, query, key].
AttentionResult MultiheadAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const Multihead& layer, const Masks& masks);

// Each sublayer's result is added to its input. The sum is normalised, or with `norm_first` the
// sublayer's input is.
struct TransformerLayer {
  Multihead self_attention;
  // A decoder's.
  std::optional<Multihead> cross_attention;
  Projection expand, contract;
  // One for each sublayer.
  std::vector<Norm> norms;
  bool gelu = false;
  bool norm_first = false;
  double dropout = 0;
};

// What a decoder attends to.
struct Memory {
  Tensor values;
  Masks masks;
};

// On [position, batch, feature].
Tensor Transform(const Tensor& x, const TransformerLayer& layer, const Masks& masks,
                 const Memory& memory = {});

}  // namespace gradgate::reference
