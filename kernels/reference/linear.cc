#include "kernels/reference/linear.h"

#include <utility>

namespace gradgate::reference {
namespace {

// A product with more terms than this is split, to bound its memory.
constexpr int64_t kMaxTerms = int64_t{1} << 22;
// What PyTorch adds to a norm before dividing by it.
constexpr double kNormGuard = 1e-7;

// The number of elements that two shapes broadcast to.
int64_t BroadcastCount(Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (auto i = a.rbegin(), j = b.rbegin(); j != b.rend(); ++i, ++j) {
    if (*i == 1) *i = *j;
  }
  return ElementCount(a);
}

}  // namespace

Tensor Matmul(const Tensor& a, const Tensor& b) {
  if (b.dim() == 1) return (a * b).sum(-1);
  if (a.dim() == 1) return Matmul(a.unsqueeze(0), b).squeeze(-2);
  const Tensor rows = a.unsqueeze(-1), columns = b.unsqueeze(-3);
  const int64_t terms = BroadcastCount(rows.sizes(), columns.sizes());
  if (terms <= kMaxTerms || a.size(-1) == 1) return (rows * columns).sum(-2);
  const Tensors left = a.chunk(2, -1), right = b.chunk(2, -2);
  return Matmul(left[0], right[0]) + Matmul(left[1], right[1]);
}

Tensor Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return Affine(Matmul(x, weight.t()), {}, bias);
}

Tensor Bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Tensor& bias) {
  return Linear((a.unsqueeze(-1) * b.unsqueeze(-2)).flatten(-2), weight.flatten(1), bias);
}

Tensor AddProduct(const Tensor& x, const Tensor& a, const Tensor& b, double beta, double alpha) {
  const Tensor product = alpha * Matmul(a, b);
  return beta == 0 ? product : beta * x + product;
}

Tensor EuclideanDistance(const Tensor& a, const Tensor& b) {
  const Tensor squared = (a.unsqueeze(-2) - b.unsqueeze(-3)).square().sum(-1);
  const Tensor apart = squared != 0;
  return Where(apart, Where(apart, squared, 1).sqrt(), 0);
}

Tensor Frequencies(const Tensor& indices) {
  return (indices.unsqueeze(-1) == indices.flatten()).sum(-1);
}

Tensor Embedding(const Tensor& table, const Tensor& indices, const Lookup& lookup) {
  const Tensor index = indices.to(Dtype::kInt64).unsqueeze(-1);
  Tensor rows = table.Call("take", {index * table.size(1) + Iota(table.size(1), table)});
  if (lookup.max_norm) {
    const Tensor norm = rows.abs().pow(lookup.norm_type).sum(-1, true).pow(1 / lookup.norm_type);
    const Tensor shortened = rows * *lookup.max_norm / (norm + kNormGuard);
    rows = WithDerivativeOf(Where(norm > *lookup.max_norm, shortened, rows), rows);
  }
  if (lookup.scale_by_frequency) rows = WithDerivativeOf(rows, rows / Frequencies(index));
  return lookup.padding ? Where(index == *lookup.padding, rows.detach(), rows) : rows;
}

Tensor EmbeddingBag(const Tensor& table, const Tensor& indices, const Tensor& starts, Bag bag,
                    const Tensor& weights, const Lookup& lookup) {
  Tensor rows = Embedding(table, indices, lookup);
  if (weights.defined()) rows = rows * weights.unsqueeze(1);
  const Tensor owner = (Iota(indices.size(0), table) >= starts.unsqueeze(1)).sum(0) - 1;
  // [bag, index, 1]
  const Tensor member = (owner == Iota(starts.size(0), table).unsqueeze(1))
                            .logical_and(indices != lookup.padding.value_or(-1))
                            .unsqueeze(2);
  const Tensor count = member.sum(1);
  if (bag == Bag::kMax) {
    const Tensor largest = Where(member, rows.detach(), -kInfinity).argmax(1);
    return Where(count > 0, rows.gather(0, largest), 0);
  }
  const Tensor sum = Where(member, rows, 0).sum(1);
  return bag == Bag::kMean ? sum / count.clamp_min(1) : sum;
}

Tensor Dropout(const Tensor& x, double p) {
  if (p == 0) return x;
  if (p == 1) return x * 0;
  const Tensor blank = x.detach().clone();
  // Only an accelerator's own kernel knows which random number goes to which element.
  const Tensor kept = x.is_cpu() ? blank.Call("bernoulli_", {1 - p}) != 0
                                 : Tensor(Torch("native_dropout")({blank, p, true}).Item(1));
  return Where(kept, x / (1 - p), 0);
}

}  // namespace gradgate::reference
