// Tensors as the boundary's arrays, and back. An undefined tensor is a null array.
#pragma once

#include <functional>

#include "engine/boundary/framework.h"
#include "engine/tensor/tensor.h"

namespace gradgate {

using TensorFunction = std::function<Tensors(const Tensors&)>;

// A Python callable from a list of tensors to a list of tensors, as a TensorFunction.
struct PythonFunction {
  py::Object callable;

  Tensors operator()(const Tensors& arguments) const;
};

ArrayPtr Wrap(Tensor tensor);
// For a new dense tensor whose type and sizes are known, which spares asking Python for them.
ArrayPtr Wrap(Tensor tensor, const ArrayType& type, const Ints& sizes);
Arrays Wrap(Tensors tensors);
// An empty function stays empty.
Function Wrap(TensorFunction function);

// The arrays must be ones that Wrap made.
Tensor Unwrap(const ArrayPtr& array);
Tensors Unwrap(const Arrays& arrays);
TensorFunction Unwrap(const Function& function);

// The address of the elements, if they are all that there is to the tensor and lie in row-major
// order in the host's memory. Otherwise null.
void* HostElements(const ArrayPtr& array);

// An uninitialised float64 tensor on the CPU.
Tensor EmptyFloat64(const Ints& sizes);

}  // namespace gradgate
