#include "tests/engine/fake/array.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "engine/evaluation/flat.h"
#include "tests/engine/fake/operations.h"

namespace gradgate::fake {
namespace {

// Where the element with this row-major index lies in the storage.
int64_t Position(const FakeArray::View& view, int64_t index) {
  int64_t position = view.offset;
  for (size_t d = view.sizes.size(); d-- > 0; index /= view.sizes[d])
    position += index % view.sizes[d] * view.strides[d];
  return position;
}

}  // namespace

double Rounded(double value, Dtype dtype) {
  if (dtype == Dtype::kFloat64 || value == 0 || !std::isfinite(value)) return value;
  const double spacing = std::ldexp(FormatOf(dtype).epsilon, std::ilogb(value));
  return std::nearbyint(value / spacing) * spacing;
}

ArrayPtr FromValues(const ArrayType& type, const Ints& sizes, const Values& values, Ints strides,
                    int64_t offset) {
  if (strides.empty()) strides = RowMajorStrides(sizes);
  const FakeArray::View view{type, sizes, std::move(strides), offset,
                             std::make_shared<FakeArray::Storage>()};
  const int64_t count = std::ssize(values);
  Values& elements = view.storage->elements;
  elements.assign(count == 0 ? 0 : std::max(offset + count, Position(view, count - 1) + 1), NAN);
  // Backwards, so that along a stride of 0 the first slice is written last.
  for (int64_t i = count; i-- > 0;) elements[Position(view, i)] = Rounded(values[i], type.dtype);
  return std::make_shared<FakeArray>(view);
}

Values ValuesOf(const ArrayPtr& array) {
  Values values(array->numel());
  array->Read(values.data());
  return values;
}

double* Memory(const ArrayPtr& array) {
  return Of(array).view.storage->elements.data() + Of(array).view.offset;
}

ArrayPtr Generate(const ArrayPtr& like, const std::function<double(int64_t)>& element) {
  Values values(like->numel());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = element(i);
  return FromValues(like->type(), like->sizes(), values);
}

void FakeArray::Read(double* out) const {
  for (int64_t i = 0, count = numel(); i < count; ++i)
    out[i] = view.storage->elements[Position(view, i)];
}

std::string FakeArray::Bytes() const {
  const Values values = ValuesOf(shared_from_this());
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

ArrayPtr FakeArray::To(const ArrayType& type) const { return Cast(shared_from_this(), type); }

ArrayPtr FakeArray::Expanded(const Ints& /*sizes*/) const {
  throw std::logic_error("the fake has no views");
}

ArrayPtr FakeArray::AsStrided(const Ints& sizes, const Ints& /*strides*/) const {
  return Expanded(sizes);
}

ArrayPtr FakeArray::Zeros() const { return FromValues(type(), sizes(), Values(numel())); }

ArrayPtr FakeArray::Data() const { return std::make_shared<FakeArray>(view); }

ArrayPtr FakeArray::CopyWithStrides(const Ints& strides, int64_t offset) const {
  return FromValues(type(), sizes(), ValuesOf(shared_from_this()), strides, offset);
}

void FakeArray::SetData(const Array& other) const noexcept {
  view = static_cast<const FakeArray&>(other).view;
}

}  // namespace gradgate::fake
