#include "engine/tensor/tensor.h"

#include <algorithm>

namespace gradgate {
namespace {

// PyTorch parses separate integers in two thirds of the time that it takes for a tuple.
Tensor CallWithInts(const Tensor& tensor, py::Name method, const Ints& values) {
  if (values.empty()) return tensor.Call(method, {values});
  return Tensor(tensor.Attr(method).Apply(py::Objects(values.begin(), values.end()), {}));
}

}  // namespace

Tensor Tensor::Call(py::Name method, py::Arguments arguments, py::Keywords keywords) const {
  return Tensor(Method(method, arguments, keywords));
}

Ints Tensor::sizes() const { return Attr("shape").AsInts(); }
Ints Tensor::strides() const { return Method("stride").AsInts(); }
int64_t Tensor::size(int64_t dim) const { return Method("size", {dim}).AsInt(); }
int64_t Tensor::dim() const { return Method("dim").AsInt(); }
int64_t Tensor::numel() const { return Method("numel").AsInt(); }
Dtype Tensor::dtype() const { return Attr("dtype").AsDtype(); }
Device Tensor::device() const {
  return is_cpu() ? Device() : Device::Parse(Attr("device").AsString());
}
bool Tensor::is_cpu() const { return Attr("is_cpu").AsBool(); }
bool Tensor::is_contiguous() const { return Method("is_contiguous").AsBool(); }
bool Tensor::requires_grad() const { return Attr("requires_grad").AsBool(); }
double Tensor::item() const { return Method("item").AsDouble(); }

void* Tensor::address() const {
  return reinterpret_cast<void*>(Method("data_ptr").AsInt());  // NOLINT(performance-no-int-to-ptr)
}

Tensor Tensor::abs() const { return Call("abs"); }
Tensor Tensor::conj() const { return Call("conj"); }
Tensor Tensor::erfc() const { return Call("erfc"); }
Tensor Tensor::exp() const { return Call("exp"); }
Tensor Tensor::expm1() const { return Call("expm1"); }
Tensor Tensor::floor() const { return Call("floor"); }
Tensor Tensor::log() const { return Call("log"); }
Tensor Tensor::log1p() const { return Call("log1p"); }
Tensor Tensor::logical_not() const { return Call("logical_not"); }
Tensor Tensor::neg() const { return Call("neg"); }
Tensor Tensor::reciprocal() const { return Call("reciprocal"); }
Tensor Tensor::round() const { return Call("round"); }
Tensor Tensor::rsqrt() const { return Call("rsqrt"); }
Tensor Tensor::sigmoid() const { return Call("sigmoid"); }
Tensor Tensor::sign() const { return Call("sign"); }
Tensor Tensor::sqrt() const { return Call("sqrt"); }
Tensor Tensor::square() const { return Call("square"); }
Tensor Tensor::tanh() const { return Call("tanh"); }
Tensor Tensor::pow(const Operand& exponent) const { return Call("pow", {exponent}); }
Tensor Tensor::clamp(const Operand& low, const Operand& high) const {
  return Call("clamp", {low, high});
}
Tensor Tensor::clamp_min(const Operand& low) const { return Call("clamp_min", {low}); }
Tensor Tensor::floor_divide(const Operand& divisor) const {
  return Call("floor_divide", {divisor});
}
Tensor Tensor::logical_and(const Tensor& other) const { return Call("logical_and", {other}); }

Tensor Tensor::sum() const { return Call("sum"); }
Tensor Tensor::sum(int64_t dim, bool keep) const { return Call("sum", {dim, keep}); }
Tensor Tensor::sum(const Ints& dims, bool keep) const { return Call("sum", {dims, keep}); }
Tensor Tensor::mean() const { return Call("mean"); }
Tensor Tensor::amax(int64_t dim, bool keep) const { return Call("amax", {dim, keep}); }
Tensor Tensor::argmax(int64_t dim, bool keep) const { return Call("argmax", {dim, keep}); }
Tensor Tensor::cumsum(int64_t dim) const { return Call("cumsum", {dim}); }
Tensor Tensor::softmax(int64_t dim) const { return Call("softmax", {dim}); }
Tensor Tensor::log_softmax(int64_t dim) const { return Call("log_softmax", {dim}); }
Tensor Tensor::mm(const Tensor& other) const { return Call("mm", {other}); }
Tensor Tensor::matmul(const Tensor& other) const { return Call("matmul", {other}); }

Tensor Tensor::t() const { return Call("t"); }
Tensor Tensor::transpose(int64_t a, int64_t b) const { return Call("transpose", {a, b}); }
Tensor Tensor::movedim(int64_t from, int64_t to) const { return Call("movedim", {from, to}); }
Tensor Tensor::permute(const Ints& order) const { return CallWithInts(*this, "permute", order); }
Tensor Tensor::squeeze(int64_t dim) const { return Call("squeeze", {dim}); }
Tensor Tensor::unsqueeze(int64_t dim) const { return Call("unsqueeze", {dim}); }
Tensor Tensor::flatten(int64_t first, int64_t last) const { return Call("flatten", {first, last}); }
// The method is a Python wrapper around this function.
Tensor Tensor::unflatten(int64_t dim, const Ints& sizes) const {
  return Tensor(Torch("unflatten")({*this, dim, sizes}));
}
Tensor Tensor::reshape(const Ints& sizes) const { return CallWithInts(*this, "reshape", sizes); }
Tensor Tensor::reshape_as(const Tensor& other) const { return Call("reshape_as", {other}); }
Tensor Tensor::view(const Ints& sizes) const { return CallWithInts(*this, "view", sizes); }
Tensor Tensor::expand(const Ints& sizes) const { return CallWithInts(*this, "expand", sizes); }
Tensor Tensor::expand_as(const Tensor& other) const { return Call("expand_as", {other}); }
Tensor Tensor::as_strided(const Ints& sizes, const Ints& strides) const {
  return Call("as_strided", {sizes, strides});
}

Tensor Tensor::narrow(int64_t dim, int64_t first, int64_t count) const {
  return Call("narrow", {dim, first, count});
}
Tensor Tensor::select(int64_t dim, int64_t index) const { return Call("select", {dim, index}); }
Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  return Call("gather", {dim, index});
}
Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  return Call("index_select", {dim, index});
}
Tensor Tensor::index_add(int64_t dim, const Tensor& index, const Tensor& source) const {
  return Call("index_add", {dim, index, source});
}
Tensor Tensor::flip(const Ints& dims) const { return Call("flip", {dims}); }
Tensor Tensor::roll(int64_t shift) const { return Call("roll", {shift}); }

Tensor Tensor::clone() const { return Call("clone"); }
Tensor Tensor::contiguous() const { return Call("contiguous"); }
Tensor Tensor::detach() const { return Call("detach"); }
Tensor Tensor::to(Dtype dtype) const { return Call("to", {dtype}); }
Tensor Tensor::to(const Device& device) const { return Call("to", {device}); }
Tensor Tensor::to(const Device& device, Dtype dtype) const { return Call("to", {device, dtype}); }
Tensor Tensor::new_empty(const Ints& sizes) const {
  return CallWithInts(*this, "new_empty", sizes);
}
Tensor Tensor::new_zeros(const Ints& sizes) const {
  return CallWithInts(*this, "new_zeros", sizes);
}
Tensor Tensor::new_ones(const Ints& sizes) const { return CallWithInts(*this, "new_ones", sizes); }

Tensor Tensor::copy_(const Tensor& source) const { return Call("copy_", {source}); }
Tensor Tensor::zero_() const { return Call("zero_"); }

Tensor Tensor::slice(int64_t dim, int64_t first, int64_t end) const {
  const int64_t length = size(dim);
  const auto position = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + length : index, 0, length);
  };
  return narrow(dim, position(first), std::max<int64_t>(0, position(end) - position(first)));
}

Tensors Tensor::chunk(int64_t count, int64_t dim) const {
  return TensorsOf(Method("chunk", {count, dim}));
}
Tensors Tensor::unbind(int64_t dim) const { return TensorsOf(Method("unbind", {dim})); }

Tensors TensorsOf(const py::Object& sequence) {
  py::Objects items = sequence.Items();
  Tensors tensors;
  tensors.reserve(items.size());
  for (py::Object& item : items) tensors.emplace_back(std::move(item));
  return tensors;
}

Tensor Empty(const Ints& sizes, Dtype dtype, const Device& device) {
  return Tensor(Torch("empty")({sizes}, {{"dtype", dtype}, {"device", device}}));
}

Tensor Arange(int64_t count, const Device& device) {
  return Tensor(Torch("arange")({count}, {{"device", device}}));
}

Tensor Where(const Tensor& condition, const Operand& chosen, const Operand& otherwise) {
  return Tensor(Torch("where")({condition, chosen, otherwise}));
}

Tensor Real(const Tensor& x) { return x.is_complex() ? Tensor(x.Attr("real")) : x; }
Tensor Cat(const Tensors& parts, int64_t dim) { return Tensor(Torch("cat")({parts, dim})); }
Tensor Stack(const Tensors& parts, int64_t dim) { return Tensor(Torch("stack")({parts, dim})); }

Tensor operator-(const Tensor& a) { return a.neg(); }
Tensor operator+(const Tensor& a, const Operand& b) { return a.Call("add", {b}); }
Tensor operator+(const Number& a, const Tensor& b) { return b + a; }
Tensor operator-(const Tensor& a, const Operand& b) { return a.Call("sub", {b}); }
Tensor operator-(const Number& a, const Tensor& b) { return Tensor(Torch("sub")({a, b})); }
Tensor operator*(const Tensor& a, const Operand& b) { return a.Call("mul", {b}); }
Tensor operator*(const Number& a, const Tensor& b) { return b * a; }
Tensor operator/(const Tensor& a, const Operand& b) { return a.Call("div", {b}); }
Tensor operator/(const Number& a, const Tensor& b) { return Tensor(Torch("div")({a, b})); }
Tensor operator<(const Tensor& a, const Operand& b) { return a.Call("lt", {b}); }
Tensor operator<=(const Tensor& a, const Operand& b) { return a.Call("le", {b}); }
Tensor operator>(const Tensor& a, const Operand& b) { return a.Call("gt", {b}); }
Tensor operator>=(const Tensor& a, const Operand& b) { return a.Call("ge", {b}); }
Tensor operator==(const Tensor& a, const Operand& b) { return a.Call("eq", {b}); }
Tensor operator!=(const Tensor& a, const Operand& b) { return a.Call("ne", {b}); }

}  // namespace gradgate
