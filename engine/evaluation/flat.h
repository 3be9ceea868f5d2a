// Between arrays and the flat vectors of engine/numeric. A complex number is two reals.
#pragma once

#include "engine/boundary/framework.h"
#include "engine/numeric/function.h"

namespace gradgate {

numeric::Format FormatOf(Dtype dtype);

// Gives `array` the place after the last of `blocks`.
numeric::Block& Append(numeric::Blocks& blocks, std::string name, const Array& array);

// One array for each block; a null one is zeros. Takes over the memory of a lone array if nothing
// else holds it.
numeric::Vector Flatten(Framework& framework, Arrays arrays, const numeric::Blocks& blocks);

// A new array of the block's part of `vector`. Empty `strides`: contiguous.
ArrayPtr Unflatten(Framework& framework, const numeric::Vector& vector, const numeric::Block& block,
                   const ArrayType& type, const Ints& strides = {});

// The strides of a dense array, or none if it is contiguous.
Ints UnusualStrides(const Array& array);

}  // namespace gradgate
