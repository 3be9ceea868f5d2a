// Between tensors and the flat vectors of worker/numeric. A complex number is two reals.
#pragma once

#include "engine/numeric/function.h"
#include "engine/boundary/subject.h"

namespace gradgate {

// Floating or complex.
bool Inexact(const at::Tensor& tensor);

numeric::Format FormatOf(at::ScalarType type);

// Gives `tensor` the place after the last of `blocks`.
numeric::Block& Append(numeric::Blocks& blocks, std::string name, const at::Tensor& tensor);

// One tensor for each block; an undefined one is zeros. Takes over the memory of a lone tensor if
// nothing else holds it.
numeric::Vector Flatten(Tensors tensors, const numeric::Blocks& blocks);

// A new tensor with the type and device of `like`, and its strides if `strided`, whose values
// `fill` writes in row-major order.
at::Tensor Unflatten(const numeric::Block& block, const at::Tensor& like, bool strided,
                     const std::function<void(double*)>& fill);

// A new contiguous tensor of the block's part of `vector`.
at::Tensor Unflatten(const numeric::Vector& vector, const numeric::Block& block,
                     const at::Tensor& like);

}  // namespace gradgate
