#include "client/request.h"

#include "client/values.h"

namespace gradgate {

absl::StatusOr<v1::RunSpec> SpecFrom(const CaseOptions& cases, v1::Action action) {
  v1::RunSpec spec;
  spec.mutable_selectors()->Add(cases.selectors.begin(), cases.selectors.end());
  RETURN_IF_ERROR(ParseAll<v1::Dtype>(cases.dtypes, *spec.mutable_dtypes()));
  RETURN_IF_ERROR(ParseAll<v1::Mode>(cases.modes, *spec.mutable_modes()));
  RETURN_IF_ERROR(ParseAll<v1::Variant>(cases.variants, *spec.mutable_variants()));
  RETURN_IF_ERROR(ParseDevices(cases.devices, *spec.mutable_devices()));

  v1::Options& options = *spec.mutable_options();
  options.set_action(action);
  ASSIGN_OR_RETURN(const auto sizes, ParsePairs(cases.sizes, "--size"));
  for (const auto& [name, text] : sizes) {
    ASSIGN_OR_RETURN((*options.mutable_sizes())[name], ParseWhole(text, "--size " + name));
  }
  if (!cases.timeout.empty()) {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(cases.timeout, "--timeout"));
    options.set_timeout_seconds(seconds);
  }
  options.set_seed(cases.seed);
  options.mutable_inputs()->Add(cases.inputs.begin(), cases.inputs.end());
  return spec;
}

}  // namespace gradgate
