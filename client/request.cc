#include "client/request.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "proto/names.h"
#include "proto/selector.h"

namespace gradgate {
namespace {

template <typename Enum>
absl::Status ParseAll(const std::vector<std::string>& names,
                      google::protobuf::RepeatedField<int>& values) {
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const Enum value, Parse<Enum>(name));
    values.Add(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ParseSeconds(const std::string& text) {
  absl::Duration duration;
  if ((absl::ParseDuration(text, &duration) || absl::ParseDuration(text + "s", &duration)) &&
      duration > absl::ZeroDuration() && duration < absl::InfiniteDuration()) {
    return absl::ToDoubleSeconds(duration);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--timeout takes a time such as 90s or 5m, not '", text, "'"));
}

absl::StatusOr<v1::Options> OptionsFrom(const Arguments& arguments) {
  v1::Options options;
  RETURN_IF_ERROR(ParseChecks(arguments.checks, options));
  ASSIGN_OR_RETURN(const auto sizes, ParsePairs(arguments.sizes, "--size"));
  for (const auto& [name, text] : sizes) {
    if (!absl::SimpleAtoi(text, &(*options.mutable_sizes())[name])) {
      return absl::InvalidArgumentError(
          absl::StrCat("--size ", name, " takes a whole number, not '", text, "'"));
    }
  }
  if (!arguments.timeout.empty()) {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(arguments.timeout));
    options.set_timeout_seconds(seconds);
  }
  options.set_seed(arguments.seed);
  options.set_exhaustive(arguments.exhaustive);
  options.mutable_inputs()->Add(arguments.inputs.begin(), arguments.inputs.end());
  options.mutable_libraries()->Add(arguments.libraries.begin(), arguments.libraries.end());
  return options;
}

}  // namespace

absl::StatusOr<v1::RunSpec> SpecFrom(const Arguments& arguments, v1::Action action) {
  v1::RunSpec spec;
  spec.mutable_selectors()->Add(arguments.selectors.begin(), arguments.selectors.end());
  if (spec.selectors().empty()) spec.add_selectors("*");
  RETURN_IF_ERROR(ParseAll<v1::Dtype>(arguments.dtypes, *spec.mutable_dtypes()));
  RETURN_IF_ERROR(ParseAll<v1::Mode>(arguments.modes, *spec.mutable_modes()));
  RETURN_IF_ERROR(ParseAll<v1::Variant>(arguments.variants, *spec.mutable_variants()));
  for (const std::string& name : arguments.devices) {
    ASSIGN_OR_RETURN(*spec.add_devices(), ParseDevice(name));
  }
  ASSIGN_OR_RETURN(*spec.mutable_options(), OptionsFrom(arguments));
  spec.mutable_options()->set_action(action);
  return spec;
}

v1::RunSpec ReplayOf(v1::RunSpec original, const v1::Result& result) {
  if (result.subject().empty()) return original;
  v1::RunSpec spec = std::move(original);
  spec.clear_selectors();
  spec.add_selectors(Selector::Exactly(result.subject(), result.case_()));
  spec.set_replay_of(result.id());
  const auto only = [](auto& values, int value) {
    if (value == 0) return;
    values.Clear();
    values.Add(value);
  };
  only(*spec.mutable_dtypes(), result.dtype());
  only(*spec.mutable_modes(), result.mode());
  only(*spec.mutable_variants(), result.variant());
  if (!result.device().empty()) {
    spec.clear_devices();
    spec.add_devices(result.device());
  }
  return spec;
}

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(const std::vector<std::string>& pairs,
                                                              const std::string& flag) {
  std::map<std::string, std::string> parsed;
  for (const std::string_view pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " takes NAME=VALUE, not '", pair, "'"));
    }
    parsed[std::string(absl::StripAsciiWhitespace(pair.substr(0, equals)))] =
        pair.substr(equals + 1);
  }
  return parsed;
}

}  // namespace gradgate
