#include "engine/pytorch/torch_array.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "engine/numeric/vector.h"

namespace gradgate {
namespace {

GRADGATE_VECTORISED void Widen(const float* in, int64_t count, double* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = in[i];
}

// A bfloat16 is the upper half of a float32.
GRADGATE_VECTORISED void Widen(const uint16_t* in, int64_t count, double* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = std::bit_cast<float>(uint32_t{in[i]} << 16);
}

class TorchArray final : public Array {
 public:
  explicit TorchArray(Tensor tensor) : tensor_(std::move(tensor)) {}
  TorchArray(Tensor tensor, const ArrayType& type, const Ints& sizes)
      : tensor_(std::move(tensor)), type_(type), sizes_(sizes), dense_(true) {}

  static const TorchArray& Of(const Array& array) { return static_cast<const TorchArray&>(array); }
  const Tensor& tensor() const { return tensor_; }

  const ArrayType& type() const override {
    if (!type_) type_ = {tensor_.dtype(), tensor_.device()};
    return *type_;
  }

  const Ints& sizes() const override {
    if (!sizes_) sizes_ = tensor_.sizes();
    return *sizes_;
  }

  bool dense() const override {
    if (!dense_) dense_ = tensor_.Attr("layout").Is(Torch("strided"));
    return *dense_;
  }

  const Ints& strides() const override {
    if (!strides_) strides_ = tensor_.strides();
    return *strides_;
  }

  bool requires_grad() const override { return tensor_.requires_grad(); }

  int64_t version() const override {
    return py::Import("gradgate._private", "version_of")({tensor_}).AsInt();
  }

  std::shared_ptr<const void> history() const override {
    // A node keeps one Python object for as long as that is held.
    const auto node = std::make_shared<py::Object>(tensor_.Attr("grad_fn"));
    return node->defined() ? std::shared_ptr<const void>(node, node->get()) : nullptr;
  }

  bool Is(const Array& other) const override { return tensor_.Is(Of(other).tensor_); }

  void* HostElements() const {
    const py::Object kind = tensor_.Type();
    const bool plain = (kind.Is(Torch("Tensor")) || kind.Is(py::Import("torch.nn", "Parameter"))) &&
                       device().is_cpu() && dense() && tensor_.is_contiguous() &&
                       !tensor_.Method("is_neg").AsBool() &&
                       !(IsComplex(dtype()) && tensor_.Method("is_conj").AsBool());
    // Autograd's symbolic zeros have no memory, and a null address.
    return plain ? tensor_.data() : nullptr;
  }

  void Read(double* out) const override {
    const int64_t count = numel() * (IsComplex(dtype()) ? 2 : 1);
    if (count == 0) return;
    const void* elements = HostElements();
    const Dtype part = RealType(dtype());
    if (elements != nullptr && part == Dtype::kFloat64) {
      std::copy_n(static_cast<const double*>(elements), count, out);
    } else if (elements != nullptr && part == Dtype::kFloat32) {
      Widen(static_cast<const float*>(elements), count, out);
    } else if (elements != nullptr && part == Dtype::kBFloat16) {
      Widen(static_cast<const uint16_t*>(elements), count, out);
    } else {
      CopyTo(out, count * sizeof(double),
             IsComplex(dtype()) ? Dtype::kComplex128 : Dtype::kFloat64);
    }
  }

  // The subject may have resized the tensor, so nothing that was read earlier is used.
  std::string Bytes() const override {
    const TorchArray now(tensor_);
    const size_t size = now.numel() * tensor_.Attr("itemsize").AsInt();
    if (size == 0) return "";
    if (const void* elements = now.HostElements())
      return {static_cast<const char*>(elements), size};
    std::string bytes(size, '\0');
    now.CopyTo(bytes.data(), size, now.dtype());
    return bytes;
  }

  ArrayPtr Clone() const override { return Wrap(tensor_.clone()); }

  ArrayPtr To(const ArrayType& type) const override {
    return Wrap(type.device == device() ? tensor_.to(type.dtype)
                                        : tensor_.to(type.device, type.dtype));
  }

  ArrayPtr Expanded(const Ints& sizes) const override { return Wrap(tensor_.expand(sizes)); }

  ArrayPtr AsStrided(const Ints& sizes, const Ints& strides) const override {
    return Wrap(tensor_.as_strided(sizes, strides));
  }

  ArrayPtr Zeros() const override { return Wrap(Tensor(Torch("zeros_like")({tensor_}))); }
  ArrayPtr Data() const override { return Wrap(Tensor(tensor_.Attr("data"))); }

  ArrayPtr CopyWithStrides(const Ints& strides, int64_t offset) const override {
    int64_t span = 1;
    Tensor distinct = tensor_;
    Ints distinct_sizes = sizes();
    for (int64_t d = 0; d < std::ssize(strides); ++d) {
      span += strides[d] * (sizes()[d] - 1);
      if (strides[d] == 0) distinct = distinct.narrow(d, 0, distinct_sizes[d] = 1);
    }
    // An integer may be an index, for which only zero is sure to be in range.
    const Number gap = inexact() ? Number(std::numeric_limits<double>::quiet_NaN()) : Number(0);
    const Tensor memory = tensor_.Call("new_full", {Ints{offset + std::max(span, numel())}, gap});
    memory.Call("as_strided", {distinct_sizes, strides, offset}).copy_(distinct);
    return Wrap(memory.Call("as_strided", {sizes(), strides, offset}).detach(), type(), sizes());
  }

  void RequireGrad() const override { tensor_.Method("requires_grad_"); }

  void SetData(const Array& other) const noexcept override {
    py::CleanUp([&] { tensor_.SetAttr("data", Of(other).tensor_); });
    type_.reset();
    sizes_.reset();
    strides_.reset();
  }

 private:
  // Lets PyTorch convert the values into the host's memory.
  void CopyTo(void* out, size_t bytes, Dtype as) const {
    const Tensor flat(Torch("frombuffer")({py::MemoryView(out, bytes)}, {{"dtype", as}}));
    const Tensor values = tensor_.detach();
    flat.view(sizes()).copy_(dense() ? values : values.Call("to_dense"));
  }

  const Tensor tensor_;
  mutable std::optional<ArrayType> type_;
  mutable std::optional<Ints> sizes_, strides_;
  mutable std::optional<bool> dense_;
};

struct OnArrays {
  TensorFunction function;

  Arrays operator()(const Arrays& arguments) const { return Wrap(function(Unwrap(arguments))); }
};

}  // namespace

ArrayPtr Wrap(Tensor tensor) {
  return tensor.defined() ? std::make_shared<TorchArray>(std::move(tensor)) : nullptr;
}

ArrayPtr Wrap(Tensor tensor, const ArrayType& type, const Ints& sizes) {
  return std::make_shared<TorchArray>(std::move(tensor), type, sizes);
}

Arrays Wrap(Tensors tensors) {
  Arrays arrays;
  arrays.reserve(tensors.size());
  for (Tensor& tensor : tensors) arrays.push_back(Wrap(std::move(tensor)));
  return arrays;
}

Function Wrap(TensorFunction function) {
  if (!function) return nullptr;
  return OnArrays{std::move(function)};
}

TensorFunction Unwrap(const Function& function) {
  if (const auto* wrapped = function.target<OnArrays>()) return wrapped->function;
  return [function](const Tensors& arguments) { return Unwrap(function(Wrap(arguments))); };
}

Tensors PythonFunction::operator()(const Tensors& arguments) const {
  return TensorsOf(callable({arguments}));
}

Tensor Unwrap(const ArrayPtr& array) { return array ? TorchArray::Of(*array).tensor() : Tensor(); }

Tensors Unwrap(const Arrays& arrays) {
  Tensors tensors;
  tensors.reserve(arrays.size());
  for (const ArrayPtr& array : arrays) tensors.push_back(Unwrap(array));
  return tensors;
}

void* HostElements(const ArrayPtr& array) { return TorchArray::Of(*array).HostElements(); }

Tensor EmptyFloat64(const Ints& sizes) {
  // new_empty takes no keywords, and so is quicker than torch.empty.
  static const Tensor& prototype = *new Tensor(Empty({0}));
  return prototype.new_empty(sizes);
}

}  // namespace gradgate
