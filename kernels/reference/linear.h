// Products, table look-ups and dropout.
#pragma once

#include <optional>

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

// With matmul's rules for vectors and batches, and no BLAS.
Tensor Matmul(const Tensor& a, const Tensor& b);
Tensor Linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
Tensor Bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Tensor& bias);
// beta·x + alpha·Matmul(a, b): addmm, baddbmm and addmv. With beta 0, x is not read.
Tensor AddProduct(const Tensor& x, const Tensor& a, const Tensor& b, double beta, double alpha);
// Between each row of `a` and each row of `b`. Its gradient is 0 where the two are equal.
Tensor EuclideanDistance(const Tensor& a, const Tensor& b);

// Each of these makes the gradient something other than the derivative, as PyTorch defines it.
struct Lookup {
  // This row gets no gradient.
  std::optional<int64_t> padding;
  // Longer rows are shortened to this, and the gradient passes through unchanged.
  std::optional<double> max_norm;
  double norm_type = 2;
  // A row's gradient is divided by the number of its uses.
  bool scale_by_frequency = false;
};

// How often each of `indices` occurs among them.
Tensor Frequencies(const Tensor& indices);
Tensor Embedding(const Tensor& table, const Tensor& indices, const Lookup& lookup = {});

enum class Bag { kSum, kMean, kMax };

// Bag i has the indices from starts[i] up to the next start, except the padding. An empty one
// gives zeros.
Tensor EmbeddingBag(const Tensor& table, const Tensor& indices, const Tensor& starts, Bag bag,
                    const Tensor& weights, const Lookup& lookup);

// Draws from the default generator, as the operator would.
Tensor Dropout(const Tensor& x, double p);

}  // namespace gradgate::reference
