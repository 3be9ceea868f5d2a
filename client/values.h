// Parses values as users type them, on the command line and in suite files. Thread-safe.
#pragma once

#include <map>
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

// A positive amount of memory: `512MiB`, `8G`, `1.5 GB`. KB, MB, GB and TB are powers of 1000; the
// other units are powers of 1024.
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

// Splits each KEY=VALUE given to `flag`.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(const std::vector<std::string>& pairs,
                                                              const std::string& flag);

// Adds each KEY=VALUE given to `flag` to `labels`.
absl::Status ParseLabels(const std::vector<std::string>& pairs, const std::string& flag,
                         google::protobuf::Map<std::string, std::string>& labels);

// Makes `path` absolute if it exists, since it will be used from another folder.
std::string AbsoluteIfExists(const std::string& path);

}  // namespace gradgate
