#include "engine/operators/operator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/names.h"
#include "engine/operators/schema.h"
#include "engine/pytorch/torch_array.h"

namespace gradgate {
namespace {

using Arguments = std::vector<OperatorArgument>;

std::string SizeName(size_t dimension) { return absl::StrCat("dim", dimension); }

// The longest shape, if all others end it, as a weight's ends its input's. Otherwise nothing says
// how the sizes go together, and an operator that does not validate them could crash.
std::vector<int64_t> SweptShape(const Arguments& arguments) {
  std::vector<int64_t> longest;
  for (const OperatorArgument& argument : arguments) {
    if (argument.has_sizes) return {};
    for (const TensorArgument& tensor : argument.tensors) {
      std::vector<int64_t> shorter = tensor.shape;
      if (shorter.size() > longest.size()) shorter.swap(longest);
      if (tensor.values || tensor.kind == TensorArgument::Kind::kInteger ||
          !std::equal(shorter.rbegin(), shorter.rend(), longest.rbegin())) {
        return {};
      }
    }
  }
  return longest;
}

void Collect(const py::Object& value, Tensors& tensors) {
  if (value.IsInstance(Torch("Tensor"))) {
    tensors.emplace_back(value);
  } else if (value.IsInstance(py::Import("builtins", "list")) ||
             value.IsInstance(py::Import("builtins", "tuple"))) {
    for (const py::Object& item : value.Items()) Collect(item, tensors);
  }
}

py::Object SchemaOf(const py::Object& overload) {
  return py::Import("gradgate._private", "schema_of")({overload});
}

TensorFunction FunctionOf(const py::Object& overload, const Arguments& arguments) {
  std::vector<py::Keyword> constants;
  for (const OperatorArgument& argument : arguments)
    constants.push_back({py::Name(argument.name), argument.constant});
  const bool returns = SchemaOf(overload).Attr("returns").AsBool();
  return [=](const Tensors& inputs) {
    std::vector<py::Keyword> keywords = constants;
    auto next = inputs.begin();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Tensors own(next, next + std::ssize(arguments[i].tensors));
      next += std::ssize(own);
      if (arguments[i].list || !own.empty())
        keywords[i].value = arguments[i].list ? py::Object(own) : py::Object(own[0]);
    }
    Tensors outputs;
    Collect(overload.Apply({}, keywords), outputs);
    // An operator that returns nothing works on its arguments.
    return returns ? outputs : inputs;
  };
}

// By their own names. `name` is as OperatorSubject takes it.
absl::StatusOr<std::map<std::string, py::Object>> Overloads(const std::string& name) {
  const bool exact = name.find('.') != std::string::npos;
  std::vector<std::string> known;
  std::map<std::string, py::Object> overloads;
  for (const py::Object& item : py::Import("gradgate._private", "operator_names")().Items()) {
    const std::string registered = item.AsString();
    const std::pair<std::string, std::string> parts = absl::StrSplit(registered, '.');
    const auto& [stem, suffix] = parts;
    const std::string overload = suffix.empty() ? "default" : suffix;
    known.push_back(exact ? absl::StrCat(stem, ".", overload) : stem);
    if (known.back() != name) continue;
    const std::pair<std::string, std::string> path = absl::StrSplit(stem, "::");
    const py::Object space = Torch("ops").Attr(py::Name(path.first));
    // A kernel may be registered for an operator that has no schema.
    if (!space.HasAttr(py::Name(path.second))) continue;
    const py::Object packet = space.Attr(py::Name(path.second));
    if (packet.HasAttr(py::Name(overload))) overloads[suffix] = packet.Attr(py::Name(overload));
  }
  if (overloads.empty()) return UnknownName("operator", name, known);
  return overloads;
}

Case CaseOf(const py::Object& overload, const Arguments& arguments) {
  Case only;
  const std::vector<int64_t> swept = SweptShape(arguments);
  for (size_t d = 0; d < swept.size(); ++d) only.sizes.push_back({SizeName(d), swept[d]});
  only.build = [=](const Setting& setting) {
    Maker maker(setting);
    Instance instance{.function = Wrap(FunctionOf(overload, arguments))};
    for (const OperatorArgument& argument : arguments) {
      for (size_t n = 0; n < argument.tensors.size(); ++n) {
        std::vector<int64_t> shape = argument.tensors[n].shape;
        for (size_t d = 0; d < shape.size() && !swept.empty(); ++d) {
          shape[d] = setting.sizes.at(SizeName(swept.size() - shape.size() + d));
        }
        const std::string name =
            argument.list ? absl::StrCat(argument.name, ".", n) : argument.name;
        instance.inputs.push_back(argument.tensors[n].Make(name, shape, maker));
      }
    }
    return instance;
  };
  return only;
}

}  // namespace

absl::StatusOr<Subject> OperatorSubject(const std::string& name,
                                        const std::vector<std::string>& inputs) {
  ASSIGN_OR_RETURN(const auto overloads, Overloads(name));
  // `--input 8` is a shape or a number. Read it as a tensor wherever an overload allows.
  std::optional<Subject> best;
  size_t most_tensors = 0;
  std::string refusals;
  for (const auto& [suffix, overload] : overloads) {
    const py::Object schema = SchemaOf(overload);
    const auto is_out = [](const py::Object& argument) { return argument.Attr("is_out").AsBool(); };
    // Autograd takes no operator with out= arguments.
    if (std::ranges::any_of(schema.Attr("arguments").Items(), is_out)) continue;
    const auto arguments = ReadArguments(schema, inputs);
    if (!arguments.ok()) {
      absl::StrAppend(&refusals, "\n  ", schema.AsString(), "\n    ", arguments.status().message());
      continue;
    }
    size_t tensors = 0;
    for (const OperatorArgument& argument : *arguments) tensors += argument.tensors.size();
    if (best && tensors <= most_tensors) continue;
    best = Subject{name, {CaseOf(overload, *arguments)}};
    most_tensors = tensors;
  }
  if (best) return *best;
  return absl::InvalidArgumentError(
      absl::StrCat("the --input values fit no overload of ", name, ":", refusals));
}

}  // namespace gradgate
