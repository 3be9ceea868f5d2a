// Values as users type them, on the command line and in suite files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/names.h"

namespace gradgate {

// A positive time: `90`, `200ms`, `5m`, `7d`. `what` names it in the error.
absl::StatusOr<double> ParseSeconds(std::string_view text, std::string_view what);

// A positive fraction: `5%` or `0.05`.
absl::StatusOr<double> ParseFraction(std::string_view text, std::string_view what);

// A positive amount of memory: `512MiB`, `8G`, `1.5 GB`. Only KB, MB, GB and TB count in thousands.
absl::StatusOr<int64_t> ParseBytes(std::string_view text, std::string_view what);

absl::StatusOr<int64_t> ParseWhole(std::string_view text, std::string_view what);

template <typename Enum>
absl::Status ParseAll(const std::vector<std::string>& names,
                      google::protobuf::RepeatedField<int>& values) {
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const Enum value, Parse<Enum>(name));
    values.Add(value);
  }
  return absl::OkStatus();
}

absl::Status ParseDevices(const std::vector<std::string>& names,
                          google::protobuf::RepeatedPtrField<std::string>& devices);

}  // namespace gradgate
