// A torch.Tensor of the running interpreter. Each method calls the Python method of its name, and
// so costs about a microsecond more than the operator does. Needs the GIL, as python.h says.
#pragma once

#include <type_traits>

#include "engine/tensor/python.h"
#include "engine/tensor/torch.h"

namespace gradgate {

class Tensor;
using Tensors = std::vector<Tensor>;

// NOLINTBEGIN(google-explicit-constructor)
struct Number : py::Object {
  template <typename T>
    requires std::is_arithmetic_v<T>
  Number(T value) : Object(value) {}
};

// A tensor or a number.
struct Operand : py::Object {
  template <typename T>
    requires std::is_arithmetic_v<T> || std::same_as<T, Tensor> || std::same_as<T, Number>
  Operand(const T& value) : Object(value) {}
};
// NOLINTEND(google-explicit-constructor)

// Undefined by default, which Python sees as None.
class Tensor : public py::Object {
 public:
  Tensor() = default;
  // `object` must be a tensor or None.
  explicit Tensor(py::Object object) : Object(std::move(object)) {}

  // Any method that returns a tensor.
  Tensor Call(py::Name method, py::Arguments arguments = {}, py::Keywords keywords = {}) const;

  Ints sizes() const;
  Ints strides() const;
  int64_t size(int64_t dim) const;
  int64_t dim() const;
  int64_t numel() const;
  Dtype dtype() const;
  Device device() const;
  bool is_cpu() const;
  bool is_contiguous() const;
  bool is_floating_point() const { return IsFloating(dtype()); }
  bool is_complex() const { return IsComplex(dtype()); }
  bool requires_grad() const;
  // The only element.
  double item() const;

  // The address of the first element. T is not checked against the dtype.
  template <typename T = void>
  T* data() const {
    return static_cast<T*>(address());
  }

  // Elementwise.
  Tensor abs() const;
  Tensor conj() const;
  Tensor erfc() const;
  Tensor exp() const;
  Tensor expm1() const;
  Tensor floor() const;
  Tensor log() const;
  Tensor log1p() const;
  Tensor logical_not() const;
  Tensor neg() const;
  Tensor reciprocal() const;
  Tensor round() const;
  Tensor rsqrt() const;
  Tensor sigmoid() const;
  Tensor sign() const;
  Tensor sqrt() const;
  Tensor square() const;
  Tensor tanh() const;
  Tensor pow(const Operand& exponent) const;
  Tensor clamp(const Operand& low, const Operand& high) const;
  Tensor clamp_min(const Operand& low) const;
  Tensor floor_divide(const Operand& divisor) const;
  Tensor logical_and(const Tensor& other) const;

  // Reductions and products.
  Tensor sum() const;
  Tensor sum(int64_t dim, bool keep = false) const;
  Tensor sum(const Ints& dims, bool keep = false) const;
  Tensor mean() const;
  Tensor amax(int64_t dim, bool keep = false) const;
  Tensor argmax(int64_t dim, bool keep = false) const;
  Tensor cumsum(int64_t dim) const;
  Tensor softmax(int64_t dim) const;
  Tensor log_softmax(int64_t dim) const;
  Tensor mm(const Tensor& other) const;
  Tensor matmul(const Tensor& other) const;

  // Shapes.
  Tensor t() const;
  Tensor transpose(int64_t a, int64_t b) const;
  Tensor movedim(int64_t from, int64_t to) const;
  Tensor permute(const Ints& order) const;
  Tensor squeeze(int64_t dim) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor flatten(int64_t first = 0, int64_t last = -1) const;
  Tensor unflatten(int64_t dim, const Ints& sizes) const;
  Tensor reshape(const Ints& sizes) const;
  Tensor reshape_as(const Tensor& other) const;
  Tensor view(const Ints& sizes) const;
  Tensor expand(const Ints& sizes) const;
  Tensor expand_as(const Tensor& other) const;
  Tensor as_strided(const Ints& sizes, const Ints& strides) const;

  // Selection.
  Tensor narrow(int64_t dim, int64_t first, int64_t count) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor gather(int64_t dim, const Tensor& index) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor flip(const Ints& dims) const;
  Tensor roll(int64_t shift) const;

  // Copies and new tensors.
  Tensor clone() const;
  Tensor contiguous() const;
  Tensor detach() const;
  Tensor to(Dtype dtype) const;
  Tensor to(const Device& device) const;
  Tensor to(const Device& device, Dtype dtype) const;
  Tensor new_empty(const Ints& sizes) const;
  Tensor new_zeros(const Ints& sizes) const;
  Tensor new_ones(const Ints& sizes) const;

  // In place.
  Tensor copy_(const Tensor& source) const;
  Tensor zero_() const;

  // Elements `first` to `end` - 1 along `dim`. As in Python, negative ones count from the end.
  Tensor slice(int64_t dim, int64_t first, int64_t end = INT64_MAX) const;
  Tensors chunk(int64_t count, int64_t dim = 0) const;
  Tensors unbind(int64_t dim = 0) const;

 private:
  void* address() const;
};

// The items of a tuple or list of tensors.
Tensors TensorsOf(const py::Object& sequence);

Tensor Empty(const Ints& sizes, Dtype dtype = Dtype::kFloat64, const Device& device = {});
// 0, ..., count - 1, as int64.
Tensor Arange(int64_t count, const Device& device = {});
Tensor Where(const Tensor& condition, const Operand& chosen, const Operand& otherwise);
Tensor Real(const Tensor& x);
Tensor Cat(const Tensors& parts, int64_t dim = 0);
Tensor Stack(const Tensors& parts, int64_t dim = 0);

Tensor operator-(const Tensor& a);
Tensor operator+(const Tensor& a, const Operand& b);
Tensor operator+(const Number& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Operand& b);
Tensor operator-(const Number& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Operand& b);
Tensor operator*(const Number& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Operand& b);
Tensor operator/(const Number& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Operand& b);
Tensor operator<=(const Tensor& a, const Operand& b);
Tensor operator>(const Tensor& a, const Operand& b);
Tensor operator>=(const Tensor& a, const Operand& b);
Tensor operator==(const Tensor& a, const Operand& b);
Tensor operator!=(const Tensor& a, const Operand& b);

}  // namespace gradgate
