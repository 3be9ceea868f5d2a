// Activations and softmax, in forms that overflow only where their results do.
#pragma once

#include "kernels/reference/primitives.h"

namespace gradgate::reference {

Tensor Sigmoid(const Tensor& x);
Tensor LogSigmoid(const Tensor& x);
Tensor Logit(const Tensor& p);
Tensor Tanh(const Tensor& x);
Tensor Tanhshrink(const Tensor& x);
Tensor Softsign(const Tensor& x);
// The identity where beta·x is above `threshold`.
Tensor Softplus(const Tensor& x, double beta = 1, double threshold = kInfinity);
Tensor Silu(const Tensor& x);
Tensor Mish(const Tensor& x);

// The standard normal distribution function.
Tensor NormalCdf(const Tensor& x);
// NormalCdf(x) ≈ Sigmoid(kGeluLinear·x + kGeluCubic·x³), the "tanh" approximation.
inline constexpr double kGeluLinear = 1.5957691216057308;  // 2·√(2/π)
inline constexpr double kGeluCubic = 0.044715 * kGeluLinear;
Tensor GeluLogit(const Tensor& x);
Tensor Gelu(const Tensor& x, bool approximate = false);

Tensor Elu(const Tensor& x, double alpha);
Tensor Celu(const Tensor& x, double alpha);
Tensor Selu(const Tensor& x);
Tensor LeakyRelu(const Tensor& x, double slope);
// One slope, or one for each channel.
Tensor Prelu(const Tensor& x, const Tensor& slopes);
// In training, each element that is not positive draws its slope from [lower, upper), from the
// default generator and in row-major order. Otherwise all have the mean slope.
Tensor Rrelu(const Tensor& x, double lower, double upper, bool training);
Tensor Threshold(const Tensor& x, double threshold, double value);
Tensor Hardsigmoid(const Tensor& x);
Tensor Hardswish(const Tensor& x);
Tensor Hardshrink(const Tensor& x, double lambda);
Tensor Softshrink(const Tensor& x, double lambda);
Tensor Glu(const Tensor& x, int64_t dim);

Tensor Softmax(const Tensor& x, int64_t dim);
Tensor LogSoftmax(const Tensor& x, int64_t dim);
// Drops the dimension.
Tensor LogSumExp(const Tensor& x, int64_t dim);

}  // namespace gradgate::reference
