// The helpers that all reference decompositions share.
//
// A decomposition is an operator written from its definition in elementwise arithmetic, sums,
// selection and indexing. It never calls the operator that it stands for, computes in the dtype and
// on the device of its arguments, and can be differentiated to any order. An undefined tensor is an
// absent argument. Arguments are not validated. All of this folder needs the GIL.
#pragma once

#include <cstdint>
#include <limits>

#include "engine/tensor/tensor.h"

namespace gradgate::reference {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// x = Positive(x) + Negative(x), split by the sign of the real part, and Magnitude(x) is their
// difference. All three count zero as negative, so a smooth function that is built from them has
// its true derivatives at zero.
Tensor Positive(const Tensor& x);
Tensor Negative(const Tensor& x);
Tensor Magnitude(const Tensor& x);

Tensor Clamp(const Tensor& x, double low, double high);

// x modulo `divisor`, with the sign of the divisor.
Tensor Remainder(const Tensor& x, const Operand& divisor);

// The value of `value`, with the derivative of `carrier`.
Tensor WithDerivativeOf(const Tensor& value, const Tensor& carrier);

// x·weight + bias, either of which may be absent.
Tensor Affine(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// A vector with an element for each channel, shaped to broadcast along dimension 1 of `like`.
Tensor PerChannel(const Tensor& values, const Tensor& like);

// first, ..., end − 1.
Ints Range(int64_t first, int64_t end);
// 0, ..., count − 1 as int64, on the device of `like`.
Tensor Iota(int64_t count, const Tensor& like);
// The sizes of the last `count` dimensions.
Ints LastSizes(const Tensor& x, int64_t count);

// Keeps the dimensions.
Tensor Mean(const Tensor& x, const Ints& dims);

// result[..., k, l] = x[..., positions[..., k, l]], or `fill` where that is outside x.
Tensor Take(const Tensor& x, const Tensor& positions, double fill = 0);
// The adjoint of Take, for a matrix of positions and a last dimension of `size`.
Tensor ScatterAdd(const Tensor& taken, const Tensor& positions, int64_t size);

// In float32 if it is of a 16-bit floating type.
Tensor Widened(const Tensor& x);

}  // namespace gradgate::reference
