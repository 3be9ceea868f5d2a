#include "common/names.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace gradgate {
namespace {

// More names than this are not listed in an error.
constexpr size_t kMaxListed = 10;
// Longer input is cut, to bound the message and the time spent on edit distances.
constexpr size_t kMaxQuotedBytes = 200;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t replaced = diagonal + (same ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string Normalised(std::string_view typed) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripAsciiWhitespace(typed)),
                             {{"_", "-"}});
}

std::string_view LongDtypeName(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kLongNames = {
      {"f64", "float64"},        {"fp64", "float64"},  {"double", "float64"},
      {"f32", "float32"},        {"fp32", "float32"},  {"float", "float32"},
      {"single", "float32"},     {"bf16", "bfloat16"}, {"f16", "float16"},
      {"fp16", "float16"},       {"half", "float16"},  {"c128", "complex128"},
      {"cdouble", "complex128"}, {"c64", "complex64"}, {"cfloat", "complex64"}};
  name = absl::StripPrefix(name, "torch.");
  const auto found = kLongNames.find(name);
  return found == kLongNames.end() ? name : found->second;
}

}  // namespace

absl::Status UnknownName(std::string_view what, std::string_view typed,
                         const std::vector<std::string>& valid) {
  typed = typed.substr(0, kMaxQuotedBytes);
  std::string message = absl::StrCat("unknown ", what, " '", typed, "'");
  if (!valid.empty()) {
    const auto distance = [&](const std::string& name) { return EditDistance(typed, name); };
    absl::StrAppend(&message, "; did you mean ", *std::ranges::min_element(valid, {}, distance),
                    "?");
  }
  if (valid.size() > 1 && valid.size() <= kMaxListed) {
    absl::StrAppend(&message, " (one of ", absl::StrJoin(valid, ", "), ")");
  }
  return absl::InvalidArgumentError(OneLine(message));
}

std::string NameOf(const google::protobuf::EnumDescriptor& type, int value) {
  const auto* entry = type.FindValueByNumber(value);
  if (entry == nullptr || value == 0) return "";
  const std::string name = absl::AsciiStrToLower(entry->name().substr(type.name().size() + 1));
  return &type == v1::Verdict_descriptor() ? name : Normalised(name);
}

absl::StatusOr<int> ParseName(const google::protobuf::EnumDescriptor& type,
                              std::string_view typed) {
  const std::string normalised = Normalised(typed);
  const std::string_view wanted =
      &type == v1::Dtype_descriptor() ? LongDtypeName(normalised) : normalised;
  std::vector<std::string> valid;
  for (int i = 1; i < type.value_count(); ++i) {
    valid.push_back(NameOf(type, type.value(i)->number()));
    if (Normalised(valid.back()) == wanted) return type.value(i)->number();
  }
  return UnknownName(absl::AsciiStrToLower(type.name()), typed, valid);
}

absl::StatusOr<std::string> ParseDevice(std::string_view typed) {
  std::string name = Normalised(typed);
  if (name == "cpu" || name == "cuda") return name;
  return UnknownName("device", typed, {"cpu", "cuda"});
}

absl::Status ParseChecks(const std::vector<std::string>& typed, v1::Options& options) {
  for (const std::string& name : typed) {
    if (Normalised(name) == "all") {
      options.set_thorough(true);
      for (int check = 1; check <= v1::Check_MAX; ++check) {
        options.add_checks(static_cast<v1::Check>(check));
      }
      continue;
    }
    ASSIGN_OR_RETURN(const v1::Check check, Parse<v1::Check>(name));
    options.add_checks(check);
  }
  return absl::OkStatus();
}

std::string SizesText(const google::protobuf::Map<std::string, int64_t>& sizes) {
  return absl::StrJoin(std::map<std::string, int64_t>(sizes.begin(), sizes.end()), " ",
                       absl::PairFormatter("="));
}

}  // namespace gradgate
