#include "engine/operators/schema.h"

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

// Such as "TensorType", of a type in a schema.
std::string KindOf(const py::Object& type) { return type.Method("kind").AsString(); }

absl::StatusOr<py::Object> ReadScalar(const py::Object& type, std::string_view text) {
  int64_t integer = 0;
  double real = 0;
  bool flag = false;
  const std::string kind = KindOf(type);
  const bool whole = kind == "IntType" || kind == "SymIntType" || kind == "NumberType";
  if (whole && absl::SimpleAtoi(text, &integer)) return py::Object(integer);
  if ((kind == "FloatType" || kind == "NumberType") && absl::SimpleAtod(text, &real))
    return py::Object(real);
  if (kind == "BoolType" && absl::SimpleAtob(text, &flag)) return py::Object(flag);
  if (kind == "StringType") return py::Object(std::string(text));
  if (kind == "ScalarTypeType") {
    ASSIGN_OR_RETURN(const v1::Dtype dtype, Parse<v1::Dtype>(text));
    return py::Object(FromProto(dtype));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is no ", type.Method("str").AsString()));
}

absl::Status ReadList(const py::Object& declared, const py::Object& element, std::string_view text,
                      OperatorArgument& argument) {
  if (absl::ConsumePrefix(&text, "[") || absl::ConsumePrefix(&text, "("))
    text.remove_suffix(text.empty() ? 0 : 1);
  std::vector<std::string_view> items = absl::StrSplit(text, ',', absl::SkipWhitespace());
  if (KindOf(element) == "TensorType") {
    argument.list = true;
    for (const std::string_view item : items) {
      ASSIGN_OR_RETURN(argument.tensors.emplace_back(), TensorArgument::Parse(item));
    }
    return absl::OkStatus();
  }
  // As in Python, one number stands for each of an int[2].
  const py::Object length = declared.Attr("N");
  if (items.size() == 1 && length.defined() && argument.name != "dim")
    items.resize(length.AsInt(), items[0]);
  py::Objects list;
  for (const std::string_view item : items) {
    ASSIGN_OR_RETURN(list.emplace_back(), ReadScalar(element, absl::StripAsciiWhitespace(item)));
  }
  argument.constant = list;
  argument.has_sizes = !list.empty() && KindOf(element).ends_with("IntType");
  return absl::OkStatus();
}

absl::Status Read(const py::Object& declared, std::string_view text, OperatorArgument& argument) {
  py::Object type = declared.Attr("real_type");
  if (KindOf(type) == "OptionalType") {
    type = type.Method("getElementType");
    if (absl::EqualsIgnoreCase(text, "none") && KindOf(type) != "StringType")
      return absl::OkStatus();
  }
  if (KindOf(type) == "ListType")
    return ReadList(declared, type.Method("getElementType"), text, argument);
  if (KindOf(type) == "TensorType") {
    ASSIGN_OR_RETURN(argument.tensors.emplace_back(), TensorArgument::Parse(text));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(argument.constant, ReadScalar(type, text));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<OperatorArgument>> ReadArguments(const py::Object& schema,
                                                            const std::vector<std::string>& typed) {
  const py::Objects declared = schema.Attr("arguments").Items();
  std::vector<std::string> names;
  names.reserve(declared.size());
  for (const py::Object& argument : declared) names.push_back(argument.Attr("name").AsString());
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
    if (!texts.contains(i) && declared[i].Method("has_default_value").AsBool()) continue;
    OperatorArgument& argument = arguments.emplace_back(OperatorArgument{.name = names[i]});
    if (texts.contains(i)) {
      const absl::Status read = Read(declared[i], texts[i], argument);
      if (!read.ok())
        return absl::InvalidArgumentError(absl::StrCat("`", names[i], "`: ", read.message()));
    } else if (KindOf(declared[i].Attr("type")) != "OptionalType") {
      return absl::InvalidArgumentError(absl::StrCat("`", names[i], "` needs an --input"));
    }
  }
  return arguments;
}

}  // namespace gradgate
