// The names that users type and read for the API's enums: `float64`, `forward-mode`, `known_issue`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/status_macros.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"
#include "proto/run.pb.h"

namespace gradgate {

// "unknown dtype 'flaot32'; did you mean float32?", naming the nearest of `valid`.
absl::Status UnknownName(std::string_view what, std::string_view typed,
                         const std::vector<std::string>& valid);

std::string NameOf(const google::protobuf::EnumDescriptor& type, int value);

// Accepts any letter case, `-` for `_`, and the usual short spellings of dtypes.
absl::StatusOr<int> ParseName(const google::protobuf::EnumDescriptor& type, std::string_view typed);

template <typename Enum>
std::string Name(Enum value) {
  return NameOf(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

template <typename Enum>
absl::StatusOr<Enum> Parse(std::string_view typed) {
  ASSIGN_OR_RETURN(const int value, ParseName(*google::protobuf::GetEnumDescriptor<Enum>(), typed));
  return static_cast<Enum>(value);
}

// `cpu` or `cuda`, from any letter case.
absl::StatusOr<std::string> ParseDevice(std::string_view typed);

// Sets the checks of `options` from their names, among which may be `all`.
absl::Status ParseChecks(const std::vector<std::string>& typed, v1::Options& options);

// "cols=64 rows=8".
std::string SizesText(const google::protobuf::Map<std::string, int64_t>& sizes);

}  // namespace gradgate
