#include "client/request.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/values.h"
#include "common/selector.h"
#include "common/text.h"

namespace gradgate {
namespace {

absl::StatusOr<v1::Options> OptionsFrom(const Arguments& arguments) {
  v1::Options options;
  RETURN_IF_ERROR(ParseChecks(arguments.checks, options));
  ASSIGN_OR_RETURN(const auto sizes, ParsePairs(arguments.sizes, "--size"));
  for (const auto& [name, text] : sizes) {
    ASSIGN_OR_RETURN((*options.mutable_sizes())[name], ParseWhole(text, "--size " + name));
  }
  if (!arguments.timeout.empty()) {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(arguments.timeout, "--timeout"));
    options.set_timeout_seconds(seconds);
  }
  if (!arguments.budget.empty()) {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(arguments.budget, "--budget"));
    options.set_budget_seconds(seconds);
  }
  if (!arguments.threshold.empty()) {
    ASSIGN_OR_RETURN(const double share, ParseFraction(arguments.threshold, "--threshold"));
    options.set_threshold(share);
  }
  RETURN_IF_ERROR(ParseAll<v1::Phase>(arguments.phases, *options.mutable_phases()));
  options.set_threads(arguments.threads);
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
  RETURN_IF_ERROR(ParseDevices(arguments.devices, *spec.mutable_devices()));
  spec.set_against(arguments.against);
  spec.set_against_python(PathForLater(arguments.against_python, arguments.server.empty()));
  ASSIGN_OR_RETURN(*spec.mutable_options(), OptionsFrom(arguments));
  spec.mutable_options()->set_action(action);
  return spec;
}

v1::RunSpec ReplayOf(const v1::RunSpec& original, const v1::Result& result) {
  v1::RunSpec spec = StepOf(original, result.step());
  *spec.mutable_bundle() = original.bundle();
  *spec.mutable_labels() = original.labels();
  *spec.mutable_worker_labels() = original.worker_labels();
  spec.clear_baseline();
  spec.clear_results_of();
  if (result.subject().empty()) return spec;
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

std::string PathForLater(const std::string& path, bool on_this_machine) {
  std::error_code error;
  const bool here = on_this_machine && std::filesystem::exists(path, error);
  return here ? std::filesystem::absolute(path).string() : path;
}

absl::Status AddLabels(const std::vector<std::string>& pairs, LabelMap& labels) {
  ASSIGN_OR_RETURN(const auto parsed, ParsePairs(pairs, "--label"));
  for (const auto& [key, value] : parsed) labels[Tail(key)] = Tail(value);
  return absl::OkStatus();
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
