#include "engine/catalog/module.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/boundary/errors.h"

namespace gradgate::catalog {
namespace {

[[noreturn]] void ThrowMissing(const std::string& what) {
  throw Unavailable{absl::StrCat("PyTorch ", Torch("__version__").AsString(), " has no ", what)};
}

py::Object Construct(const std::string& name, py::Arguments arguments, const Keywords& keywords) {
  const py::Object& nn = py::Import("torch.nn");
  const py::Name type(name);
  if (!nn.HasAttr(type)) ThrowMissing("torch.nn." + name);
  try {
    return nn.Attr(type).Apply(arguments, keywords);
  } catch (const py::Error& error) {
    const std::string message = error.exception().AsString();
    for (const auto& [keyword, value] : keywords) {
      if (absl::StrContains(message,
                            absl::StrCat("unexpected keyword argument '", keyword.text(), "'"))) {
        ThrowMissing(absl::StrCat("option `", keyword.text(), "` of torch.nn.", name));
      }
    }
    throw;
  }
}

const py::Object& Warnings() { return py::Import("warnings"); }

}  // namespace

Module::Module(const std::string& name, py::Arguments arguments, const Keywords& keywords)
    : Object(Construct(name, arguments, keywords)) {}

Tensor Module::Forward(py::Arguments arguments, py::Keywords keywords) const {
  return Tensor((*this)(arguments, keywords));
}

void Module::SetTraining(bool training) const {
  if (!training) Method("eval");
}

Tensor CallTorch(py::Name name, py::Arguments arguments, py::Keywords keywords) {
  return Tensor(Torch(name)(arguments, keywords));
}

Tensor CallFunctional(py::Name name, py::Arguments arguments, py::Keywords keywords) {
  return Tensor(Functional(name)(arguments, keywords));
}

Tensor CallAten(py::Name name, py::Arguments arguments) { return Tensor(Aten(name)(arguments)); }

py::Object PrivateOperator(const char* name) {
  py::Object found = py::Import("gradgate._private", "catalog_operator")({name});
  if (!found.defined()) ThrowMissing(absl::StrCat("operator for ", name));
  return found;
}

// This is what warnings.catch_warnings does, which costs as much as a small module's forward.
WarningsIgnored::WarningsIgnored() : filters_(Warnings().Attr("filters")) {
  static const auto& ignore_all =
      *new py::Object(py::Tuple({"ignore", {}, py::Import("builtins", "Warning"), {}, 0}));
  Warnings().SetAttr("filters", py::Objects{ignore_all});
}

WarningsIgnored::~WarningsIgnored() {
  py::CleanUp([&] { Warnings().SetAttr("filters", filters_); });
}

}  // namespace gradgate::catalog
