// The fake framework's array: strided doubles, each rounded to the array's dtype.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/boundary/array.h"

namespace gradgate::fake {

struct Node;
using Values = std::vector<double>;

struct FakeArray final : Array, std::enable_shared_from_this<FakeArray> {
  struct Storage {
    Values elements;
    int64_t version = 0;
  };

  // In forward mode: the array without this level's tangent, and that tangent.
  struct Dual {
    int level = 0;
    ArrayPtr primal, tangent;
  };

  // The fields that describe the memory. A view or an alias copies them.
  struct View {
    ArrayType type;
    Ints sizes, strides;
    int64_t offset = 0;
    std::shared_ptr<Storage> storage;
  };

  explicit FakeArray(View initial) : view(std::move(initial)) {}

  const ArrayType& type() const override { return view.type; }
  const Ints& sizes() const override { return view.sizes; }
  bool dense() const override { return true; }
  const Ints& strides() const override { return view.strides; }
  bool requires_grad() const override { return leaf || node != nullptr; }
  int64_t version() const override { return view.storage->version; }
  std::shared_ptr<const void> history() const override { return node; }
  bool Is(const Array& other) const override { return this == &other; }
  void Read(double* out) const override;
  std::string Bytes() const override;
  ArrayPtr Clone() const override { return To(type()); }
  ArrayPtr To(const ArrayType& type) const override;
  ArrayPtr Expanded(const Ints& sizes) const override;
  ArrayPtr AsStrided(const Ints& sizes, const Ints& strides) const override;
  ArrayPtr Zeros() const override;
  ArrayPtr Data() const override;
  ArrayPtr CopyWithStrides(const Ints& strides, int64_t offset) const override;
  void RequireGrad() const override { leaf = true; }
  void SetData(const Array& other) const noexcept override;

  mutable View view;
  mutable bool leaf = false;
  // The operation that made it, and which of its outputs it is.
  std::shared_ptr<const Node> node;
  size_t output = 0;
  Dual dual;
};

inline const FakeArray& Of(const ArrayPtr& array) { return static_cast<const FakeArray&>(*array); }

// `values` are in row-major order. Empty `strides`: contiguous. Gaps hold NaN.
ArrayPtr FromValues(const ArrayType& type, const Ints& sizes, const Values& values,
                    Ints strides = {}, int64_t offset = 0);
Values ValuesOf(const ArrayPtr& array);

// The address of the first element, as a hand-written kernel gets it.
double* Memory(const ArrayPtr& array);

// An array like `like`, whose element i in row-major order is `element(i)`. It has no history.
ArrayPtr Generate(const ArrayPtr& like, const std::function<double(int64_t)>& element);

double Rounded(double value, Dtype dtype);

}  // namespace gradgate::fake
