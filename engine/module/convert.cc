#include "engine/module/convert.h"

#include <memory>

#include "engine/pytorch/entered.h"
#include "engine/pytorch/maker.h"
#include "engine/pytorch/torch_array.h"

namespace gradgate {
namespace {

template <typename Convert>
auto ListFrom(const py::Object& items, Convert convert) {
  std::vector<std::invoke_result_t<Convert, const py::Object&>> list;
  for (const py::Object& item : items.Items()) list.push_back(std::invoke(convert, item));
  return list;
}

template <typename T>
std::set<T> SetOf(const std::vector<T>& items) {
  return {items.begin(), items.end()};
}

std::vector<Dtype> DtypesFrom(const py::Object& dtypes) {
  return ListFrom(dtypes, &py::Object::AsDtype);
}

Function FunctionFrom(py::Object callable) {
  return callable.defined() ? Wrap(PythonFunction{std::move(callable)}) : nullptr;
}

Input InputFrom(const py::Object& description) {
  const ArrayPtr given = Wrap(Tensor(description.Attr("tensor")));
  const py::Objects bounds = description.Attr("bounds").Items();
  Input input{.name = description.Attr("name").AsString(),
              .value = given->Data(),
              .origin = static_cast<Input::Origin>(description.Attr("origin").AsInt()),
              .differentiable = given->requires_grad(),
              .bounds = {bounds.at(0).AsDouble(), bounds.at(1).AsDouble()}};
  input.cut = input.differentiable && description.Attr("cut").AsBool();
  input.differentiable &= !input.cut;
  if (input.differentiable && given->history() == nullptr) input.source = given;
  return input;
}

std::function<FirstCallNames()> FirstCallFrom(py::Object callable) {
  if (!callable.defined()) return nullptr;
  return [callable = std::move(callable)] {
    const py::Object names = callable();
    return FirstCallNames{StringsFrom(names.Attr("tensors")), StringsFrom(names.Attr("numbers")),
                          StringsFrom(names.Attr("surrogates"))};
  };
}

Surrounding SurroundingFrom(py::Object callable) {
  if (!callable.defined()) return nullptr;
  return [callable = std::move(callable)](const Arrays& arguments) {
    return std::make_unique<Entered>(callable({Unwrap(arguments)}));
  };
}

Instance InstanceFrom(const py::Object& description) {
  const py::Object accuracy = description.Attr("accuracy");
  const std::vector<double> work = ListFrom(description.Attr("work"), &py::Object::AsDouble);
  return {.inputs = ListFrom(description.Attr("inputs"), InputFrom),
          .function = FunctionFrom(description.Attr("function")),
          .reference = FunctionFrom(description.Attr("reference")),
          .has_modes = description.Attr("has_modes").AsBool(),
          .surrogate_gradient = description.Attr("surrogate_gradient").AsBool(),
          .compiled = description.Attr("compiled").AsBool(),
          .is_derivative = description.Attr("is_derivative").AsBool(),
          .accuracy = {accuracy.Item(0).AsDouble(), accuracy.Item(1).AsDouble()},
          .first_call = FirstCallFrom(description.Attr("first_call")),
          .during_backward = SurroundingFrom(description.Attr("during_backward")),
          .holding_cuts = SurroundingFrom(description.Attr("holding_cuts")),
          .overwrites = SetOf(StringsFrom(description.Attr("overwrites"))),
          .flops = work.at(0),
          .bytes = work.at(1),
          .backward_flops = work.at(2),
          .backward_bytes = work.at(3)};
}

KnownIssue KnownIssueFrom(const py::Object& description) {
  return {.about = description.Attr("about").AsString(),
          .checks = SetOf(StringsFrom(description.Attr("checks"))),
          .dtypes = SetOf(DtypesFrom(description.Attr("dtypes"))),
          .devices = SetOf(StringsFrom(description.Attr("devices")))};
}

py::Object ToPython(const Setting& setting) {
  const py::Object sizes = py::Dict();
  for (const auto& [name, value] : setting.sizes) sizes.SetItem(name, value);
  const auto maker = std::make_shared<Maker>(setting);
  const py::Object draw = py::Function([maker](const py::Objects& given) {
    const Input drawn =
        maker->Draw("", given.at(0).AsInts(), {given.at(1).AsDouble(), given.at(2).AsDouble()});
    return py::Tuple({Unwrap(drawn.value), py::Tuple({drawn.bounds.low, drawn.bounds.high})});
  });
  const py::Object convert = py::Function(
      [maker](const py::Objects& given) { return maker->Convert(Tensor(given.at(0))); });
  // The seed is unsigned, which a signed integer could not carry.
  const py::Object seed = py::Import("builtins", "int")({std::to_string(setting.seed)});
  return py::Import("gradgate._model", "Setting")({setting.dtype, setting.device, setting.training,
                                                   setting.variant, sizes, seed, draw, convert});
}

}  // namespace

std::vector<std::string> StringsFrom(const py::Object& strings) {
  return ListFrom(strings, &py::Object::AsString);
}

Case CaseFrom(const py::Object& description) {
  Case converted{
      .name = description.Attr("name").AsString(),
      .build = [build = description.Attr("build")](
                   const Setting& setting) { return InstanceFrom(build({ToPython(setting)})); },
      .dtypes = DtypesFrom(description.Attr("dtypes")),
      .devices = SetOf(StringsFrom(description.Attr("devices"))),
      .may_be_empty = description.Attr("may_be_empty").AsBool(),
      .checks = SetOf(StringsFrom(description.Attr("checks"))),
      .known_issues = ListFrom(description.Attr("known_issues"), KnownIssueFrom)};
  if (const py::Object raises = description.Attr("raises"); raises.defined())
    converted.errors = {raises.AsString()};
  if (const py::Object enter = description.Attr("enter"); enter.defined())
    converted.enter = [enter] { enter(); };
  const py::Object sizes = description.Attr("sizes");
  for (const py::Object& name : sizes.Items())
    converted.sizes.push_back({name.AsString(), sizes.Item(name).AsInt()});
  return converted;
}

Subject SubjectFrom(const py::Object& description) {
  return {.name = description.Attr("name").AsString(),
          .cases = ListFrom(description.Attr("cases"), CaseFrom),
          .default_dtypes = DtypesFrom(description.Attr("dtypes"))};
}

}  // namespace gradgate
