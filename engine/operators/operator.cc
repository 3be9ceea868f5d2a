#include "engine/operators/operator.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "engine/operators/signature.h"

namespace gradgate {
namespace {

using Arguments = std::vector<OperatorArgument>;

std::string SizeName(size_t dimension) { return absl::StrCat("dim", dimension); }

// The longest shape, if all others end it, as a weight's ends its input's. Otherwise nothing says
// how the sizes go together, and an operator that trusts its caller would be given nonsense.
std::vector<int64_t> SweptShape(const Arguments& arguments) {
  std::vector<int64_t> longest;
  for (const OperatorArgument& argument : arguments) {
    if (argument.constant.isIntList() && !argument.constant.toIntList().empty()) return {};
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

void Collect(const c10::IValue& value, Tensors& tensors) {
  if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& item : value.toListRef()) Collect(item, tensors);
}

Tensors Call(const c10::OperatorHandle& op, const Arguments& arguments, const Tensors& inputs) {
  torch::jit::Stack stack;
  auto next = inputs.begin();
  for (const OperatorArgument& argument : arguments) {
    const Tensors own(next, next + std::ssize(argument.tensors));
    next += std::ssize(own);
    stack.push_back(argument.list ? c10::IValue(own)
                    : own.empty() ? argument.constant
                                  : c10::IValue(own[0]));
  }
  op.callBoxed(stack);
  Tensors outputs;
  for (const c10::IValue& value : stack) Collect(value, outputs);
  // An operator that returns nothing works on its arguments.
  return op.schema().returns().empty() ? inputs : outputs;
}

Case CaseOf(const c10::OperatorHandle& op, const Arguments& arguments) {
  Case only;
  const std::vector<int64_t> swept = SweptShape(arguments);
  for (size_t d = 0; d < swept.size(); ++d) only.sizes.push_back({SizeName(d), swept[d]});
  only.build = [=](const Setting& setting) {
    Maker maker(setting);
    Instance instance{
        .function = [=](const Tensors& inputs) { return Call(op, arguments, inputs); }};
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
  const size_t dot = name.find('.');
  std::vector<std::string> known;
  std::map<std::string, c10::OperatorHandle> overloads;
  for (const c10::OperatorName& registered : c10::Dispatcher::singleton().getAllOpNames()) {
    known.push_back(dot == std::string::npos
                        ? registered.name
                        : absl::StrCat(registered.name, ".", registered.overload_name));
    if (known.back() != name &&
        !(registered.overload_name.empty() && known.back() + "default" == name))
      continue;
    if (const auto op = c10::Dispatcher::singleton().findSchema(registered))
      overloads.emplace(registered.overload_name, *op);
  }
  if (overloads.empty()) return UnknownName("operator", name, known);

  // `--input 8` is a shape or a number. Read it as a tensor wherever an overload allows.
  std::optional<Subject> best;
  size_t most_tensors = 0;
  std::string refusals;
  for (const auto& [overload, op] : overloads) {
    // Autograd takes no operator with out= arguments.
    if (std::ranges::any_of(op.schema().arguments(), &c10::Argument::is_out)) continue;
    const auto arguments = ReadArguments(op.schema(), inputs);
    if (!arguments.ok()) {
      absl::StrAppend(&refusals, "\n  ", c10::toString(op.schema()), "\n    ",
                      arguments.status().message());
      continue;
    }
    size_t tensors = 0;
    for (const OperatorArgument& argument : *arguments) tensors += argument.tensors.size();
    if (best && tensors <= most_tensors) continue;
    best = Subject{name, {CaseOf(op, *arguments)}};
    most_tensors = tensors;
  }
  if (best) return *best;
  return absl::InvalidArgumentError(
      absl::StrCat("the --input values fit no overload of ", name, ":", refusals));
}

}  // namespace gradgate
