#include "client/values.h"

#include <cmath>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/text.h"

namespace gradgate {
namespace {

absl::Status BadValue(std::string_view what, std::string_view form, std::string_view text) {
  return absl::InvalidArgumentError(absl::StrCat(what, " takes ", form, ", not '", text, "'"));
}

}  // namespace

absl::StatusOr<double> ParseSeconds(std::string_view text, std::string_view what) {
  std::string plain = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{" ", ""}});
  const bool days = plain.ends_with('d');
  if (days) plain.back() = 'h';
  absl::Duration duration;
  if ((absl::ParseDuration(plain, &duration) || absl::ParseDuration(plain + "s", &duration)) &&
      duration > absl::ZeroDuration() && duration < absl::InfiniteDuration()) {
    return absl::ToDoubleSeconds(duration) * (days ? 24 : 1);
  }
  return BadValue(what, "a time such as 90s or 5m", text);
}

absl::StatusOr<double> ParseFraction(std::string_view text, std::string_view what) {
  std::string_view number = absl::StripAsciiWhitespace(text);
  const bool percent = absl::ConsumeSuffix(&number, "%");
  double value = 0;
  // A bare 5 could mean 5% or five times.
  if (absl::SimpleAtod(number, &value) && std::isfinite(value) && value > 0 &&
      (percent || value < 1)) {
    return percent ? value / 100 : value;
  }
  return BadValue(what, "a share such as 5% or 0.05", text);
}

absl::StatusOr<int64_t> ParseBytes(std::string_view text, std::string_view what) {
  const std::string plain = absl::StrReplaceAll(absl::AsciiStrToLower(text), {{" ", ""}});
  const size_t letter = std::min(plain.find_first_not_of("0123456789."), plain.size());
  std::string_view unit = std::string_view(plain).substr(letter);
  const bool thousands = !absl::ConsumeSuffix(&unit, "ib") && absl::ConsumeSuffix(&unit, "b");
  absl::ConsumeSuffix(&unit, "i");
  // A bare number could mean bytes or, as it does to Slurm, megabytes.
  const size_t power = unit.size() == 1 ? std::string_view("kmgt").find(unit) + 1 : 0;
  double bytes = 0;
  if (power > 0 && absl::SimpleAtod(plain.substr(0, letter), &bytes)) {
    bytes *= std::pow(thousands ? 1000 : 1024, power);
    if (bytes >= 1 && bytes < 0x1p62) return static_cast<int64_t>(bytes);
  }
  return BadValue(what, "a size such as 512MiB or 8GiB", text);
}

absl::StatusOr<int64_t> ParseWhole(std::string_view text, std::string_view what) {
  int64_t value = 0;
  if (absl::SimpleAtoi(text, &value)) return value;
  return BadValue(what, "a whole number", text);
}

absl::Status ParseDevices(const std::vector<std::string>& names,
                          google::protobuf::RepeatedPtrField<std::string>& devices) {
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(*devices.Add(), ParseDevice(name));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(const std::vector<std::string>& pairs,
                                                              const std::string& flag) {
  std::map<std::string, std::string> parsed;
  for (const std::string_view pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos || equals == 0) {
      return BadValue(flag, "NAME=VALUE", pair);
    }
    parsed[std::string(absl::StripAsciiWhitespace(pair.substr(0, equals)))] =
        pair.substr(equals + 1);
  }
  return parsed;
}

absl::Status ParseLabels(const std::vector<std::string>& pairs, const std::string& flag,
                         google::protobuf::Map<std::string, std::string>& labels) {
  ASSIGN_OR_RETURN(const auto parsed, ParsePairs(pairs, flag));
  for (const auto& [key, value] : parsed) labels[Tail(key)] = Tail(value);
  return absl::OkStatus();
}

std::string AbsoluteIfExists(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(path, error) ? std::filesystem::absolute(path).string() : path;
}

}  // namespace gradgate
