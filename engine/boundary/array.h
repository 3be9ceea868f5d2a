// One of the framework's tensors, as the checks see it. They move its values in and out, and do no
// arithmetic on it. Not thread-safe.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/tensor/types.h"

namespace gradgate {

class Array;
// Null stands for a tensor that is absent, such as a gradient that never arrived.
using ArrayPtr = std::shared_ptr<const Array>;
using Arrays = std::vector<ArrayPtr>;

struct ArrayType {
  Dtype dtype = Dtype::kFloat64;
  Device device;
};

class Array {
 public:
  virtual ~Array() = default;

  // These four are read once. They do not follow a later change in place.
  virtual const ArrayType& type() const = 0;
  virtual const Ints& sizes() const = 0;
  // Not sparse.
  virtual bool dense() const = 0;
  // Of a dense tensor.
  virtual const Ints& strides() const = 0;

  Dtype dtype() const { return type().dtype; }
  const Device& device() const { return type().device; }
  int64_t numel() const { return ElementCount(sizes()); }
  bool complex() const { return IsComplex(dtype()); }
  bool inexact() const { return IsInexact(dtype()); }
  // Whether a dense tensor has these strides, except along dimensions of one element.
  bool HasStrides(const Ints& expected) const;
  bool contiguous() const;

  virtual bool requires_grad() const = 0;
  // Rises with each write that autograd is told of.
  virtual int64_t version() const = 0;
  // Identifies the last operation that autograd recorded for it. Null for a leaf.
  virtual std::shared_ptr<const void> history() const = 0;
  // Whether both are the very same tensor.
  virtual bool Is(const Array& other) const = 0;

  // Writes the values in row-major order, a complex one as two.
  virtual void Read(double* out) const = 0;
  // The exact bits of the values, in row-major order.
  virtual std::string Bytes() const = 0;

  // Autograd records these, as it does the subject's own operations.
  virtual ArrayPtr Clone() const = 0;
  // May be the same tensor, if the type is.
  virtual ArrayPtr To(const ArrayType& type) const = 0;
  virtual ArrayPtr Expanded(const Ints& sizes) const = 0;
  // A view of the memory from the first element on.
  virtual ArrayPtr AsStrided(const Ints& sizes, const Ints& strides) const = 0;

  // Autograd does not record these.
  virtual ArrayPtr Zeros() const = 0;
  // The same memory, with no history and a version of its own.
  virtual ArrayPtr Data() const = 0;
  // A copy that lies at `offset` in new memory, with NaN (or 0, for integers) in the gaps. Along a
  // stride of 0 it repeats the first slice. The memory is never smaller than a contiguous tensor's,
  // so that a kernel which ignores the strides reads wrong values instead of crashing.
  virtual ArrayPtr CopyWithStrides(const Ints& strides, int64_t offset) const = 0;

  // These two change the tensor itself, which must be a leaf.
  virtual void RequireGrad() const = 0;
  // It takes the memory, type and shape of `other`.
  virtual void SetData(const Array& other) const noexcept = 0;
};

// With `inner` between the elements of a row, and `padding` after each row.
Ints RowMajorStrides(const Ints& sizes, int64_t inner = 1, int64_t padding = 0);

}  // namespace gradgate
