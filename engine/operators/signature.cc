#include "engine/operators/signature.h"

#include <ATen/core/jit_type.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/names.h"
#include "engine/boundary/dtypes.h"

namespace gradgate {
namespace {

using c10::TypeKind;

absl::StatusOr<c10::IValue> ReadScalar(const c10::Type& type, std::string_view text) {
  int64_t integer = 0;
  double real = 0;
  bool flag = false;
  const TypeKind kind = type.kind();
  const bool whole =
      kind == TypeKind::IntType || kind == TypeKind::SymIntType || kind == TypeKind::NumberType;
  if (whole && absl::SimpleAtoi(text, &integer)) return c10::IValue(integer);
  if ((kind == TypeKind::FloatType || kind == TypeKind::NumberType) &&
      absl::SimpleAtod(text, &real))
    return c10::IValue(real);
  if (kind == TypeKind::BoolType && absl::SimpleAtob(text, &flag)) return c10::IValue(flag);
  if (kind == TypeKind::StringType) return c10::IValue(std::string(text));
  if (kind == TypeKind::ScalarTypeType) {
    ASSIGN_OR_RETURN(const v1::Dtype dtype, Parse<v1::Dtype>(text));
    return c10::IValue(ScalarTypeOf(dtype));
  }
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is no ", type.str()));
}

absl::Status ReadList(const c10::Argument& declared, const c10::TypePtr& element,
                      std::string_view text, OperatorArgument& argument) {
  if (absl::ConsumePrefix(&text, "[") || absl::ConsumePrefix(&text, "("))
    text.remove_suffix(text.empty() ? 0 : 1);
  std::vector<std::string_view> items = absl::StrSplit(text, ',', absl::SkipWhitespace());
  if (element->kind() == TypeKind::TensorType) {
    argument.list = true;
    for (const std::string_view item : items) {
      ASSIGN_OR_RETURN(argument.tensors.emplace_back(), TensorArgument::Parse(item));
    }
    return absl::OkStatus();
  }
  // As in Python, one number stands for each of an int[2].
  if (items.size() == 1 && declared.N().value_or(0) > 1 && declared.name() != "dim")
    items.resize(declared.N().value_or(0), items[0]);
  c10::impl::GenericList list(
      element->kind() == TypeKind::SymIntType ? c10::TypePtr(c10::IntType::get()) : element);
  for (const std::string_view item : items) {
    ASSIGN_OR_RETURN(c10::IValue value, ReadScalar(*element, absl::StripAsciiWhitespace(item)));
    list.push_back(std::move(value));
  }
  argument.constant = list;
  return absl::OkStatus();
}

absl::Status Read(const c10::Argument& declared, std::string_view text,
                  OperatorArgument& argument) {
  c10::TypePtr type = declared.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) {
    if (absl::EqualsIgnoreCase(text, "none") &&
        optional->getElementType()->kind() != TypeKind::StringType)
      return absl::OkStatus();
    type = optional->getElementType();
  }
  if (const auto list = type->cast<c10::ListType>())
    return ReadList(declared, list->getElementType(), text, argument);
  if (type->kind() == TypeKind::TensorType) {
    ASSIGN_OR_RETURN(argument.tensors.emplace_back(), TensorArgument::Parse(text));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(argument.constant, ReadScalar(*type, text));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<OperatorArgument>> ReadArguments(const c10::FunctionSchema& schema,
                                                            const std::vector<std::string>& typed) {
  const std::vector<c10::Argument>& declared = schema.arguments();
  std::vector<std::string> names;
  names.reserve(declared.size());
  for (const c10::Argument& argument : declared) names.push_back(argument.name());
  std::map<size_t, std::string> texts;
  size_t next = 0;
  for (const std::string& text : typed) {
    const size_t equals = text.find('=');
    const size_t index = equals == std::string::npos
                             ? next++
                             : std::ranges::find(names, text.substr(0, equals)) - names.begin();
    if (index >= names.size()) {
      return equals == std::string::npos ? absl::InvalidArgumentError("too many arguments")
                                         : UnknownName("argument", text.substr(0, equals), names);
    }
    if (!texts.emplace(index, text.substr(equals + 1)).second) {
      return absl::InvalidArgumentError(absl::StrCat("`", names[index], "` is given twice"));
    }
  }

  std::vector<OperatorArgument> arguments;
  for (size_t i = 0; i < declared.size(); ++i) {
    OperatorArgument& argument = arguments.emplace_back(OperatorArgument{.name = names[i]});
    if (texts.contains(i)) {
      const absl::Status read = Read(declared[i], texts[i], argument);
      if (!read.ok())
        return absl::InvalidArgumentError(absl::StrCat("`", names[i], "`: ", read.message()));
    } else if (declared[i].default_value() ||
               declared[i].type()->kind() == TypeKind::OptionalType) {
      argument.constant = declared[i].default_value().value_or(c10::IValue());
    } else {
      return absl::InvalidArgumentError(absl::StrCat("`", names[i], "` needs an --input"));
    }
  }
  return arguments;
}

}  // namespace gradgate
