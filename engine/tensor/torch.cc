#include "engine/tensor/torch.h"

#include <array>
#include <stdexcept>

namespace gradgate {
namespace {

// In the order of Dtype.
constexpr auto kDtypeNames =
    std::to_array<py::Name>({"float64", "float32", "bfloat16", "float16", "complex128", "complex64",
                             "complex32", "int64", "int32", "uint8", "bool"});

using DtypeTable = std::vector<std::pair<Dtype, py::Object>>;

DtypeTable& KnownDtypes() {
  static DtypeTable& table = *new DtypeTable;
  for (size_t i = table.size(); i < kDtypeNames.size(); ++i) {
    table.emplace_back(static_cast<Dtype>(i), Torch(kDtypeNames[i]));
  }
  return table;
}

}  // namespace

py::Object::Object(Dtype dtype) {
  for (const auto& [known, object] : KnownDtypes()) {
    if (known == dtype) *this = object;
  }
}

Dtype py::Object::AsDtype() const {
  DtypeTable& table = KnownDtypes();
  for (const auto& [dtype, object] : table) {
    if (Is(object)) return dtype;
  }
  if (!IsInstance(Torch("dtype"))) throw std::invalid_argument(AsString() + " is no torch.dtype");
  const Dtype first =
      Attr("is_floating_point").AsBool() ? Dtype::kFirstOtherFloating : Dtype::kFirstOtherExact;
  const auto dtype = static_cast<Dtype>(static_cast<size_t>(first) + table.size());
  return table.emplace_back(dtype, *this).first;
}

const py::Object& Torch(py::Name name) { return py::Import("torch", name); }
const py::Object& Functional(py::Name name) { return py::Import("torch.nn.functional", name); }
py::Object Aten(py::Name name) { return Torch("ops").Attr("aten").Attr(name); }

GradMode::GradMode(bool enabled) : before_(GradMode::enabled()), changed_(before_ != enabled) {
  if (changed_) Torch("set_grad_enabled")({enabled});
}

GradMode::~GradMode() {
  if (changed_) py::CleanUp([&] { Torch("set_grad_enabled")({before_}); });
}

bool GradMode::enabled() { return Torch("is_grad_enabled")().AsBool(); }

}  // namespace gradgate
