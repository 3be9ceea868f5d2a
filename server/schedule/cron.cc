#include "server/schedule/cron.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

// The next 29 February can be 8 years away, and the next on a given weekday 40 years.
constexpr int kSearchedDays = 41 * 366;

struct Field {
  const char* what;
  int least, most;
  // Three letters for each value, from `least` on.
  std::string_view names;

  std::optional<int> Value(std::string_view text) const {
    for (size_t at = 0; at < names.size(); at += 3) {
      if (names.substr(at, 3) == text) return least + static_cast<int>(at / 3);
    }
    int value = 0;
    if (absl::SimpleAtoi(text, &value) && value >= least && value <= most) return value;
    return std::nullopt;
  }
};

constexpr std::array<Field, 5> kFields = {{{"minute", 0, 59},
                                           {"hour", 0, 23},
                                           {"day of the month", 1, 31},
                                           {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
                                           {"day of the week", 0, 7, "sunmontuewedthufrisat"}}};

absl::StatusOr<std::bitset<64>> ParseField(std::string_view text, const Field& field) {
  std::bitset<64> values;
  for (const std::string_view item : absl::StrSplit(text, ',')) {
    const std::vector<std::string_view> parts = absl::StrSplit(item, absl::MaxSplits('/', 1));
    const std::vector<std::string_view> ends = absl::StrSplit(parts[0], absl::MaxSplits('-', 1));
    const bool all = parts[0] == "*";
    const std::optional<int> first = all ? field.least : field.Value(ends.front());
    // 5/15 runs from 5 to the largest value. In fri-sun, Sunday is 7 and not 0.
    std::optional<int> last =
        all || parts.size() > ends.size() ? field.most : field.Value(ends.back());
    if (ends.size() == 2 && ends.back() == "sun" && last) last = field.most;
    int step = 1;
    if (!first || !last || *first > *last ||
        (parts.size() == 2 &&
         (!absl::SimpleAtoi(parts[1], &step) || step < 1 || step > field.most))) {
      return absl::InvalidArgumentError(absl::StrCat("in the cron expression, '", item, "' is no ",
                                                     field.what, " (", field.least, " to ",
                                                     field.most, ")"));
    }
    for (int value = *first; value <= *last; value += step) values.set(value);
  }
  return values;
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(const std::string& expression, const std::string& timezone) {
  static const std::map<std::string, std::string> kShorthands = {{"@hourly", "0 * * * *"},
                                                                 {"@daily", "0 0 * * *"},
                                                                 {"@weekly", "0 0 * * 0"},
                                                                 {"@monthly", "0 0 1 * *"}};
  std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(expression));
  if (kShorthands.contains(text)) text = kShorthands.at(text);
  const std::vector<std::string_view> words =
      absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  if (words.size() != kFields.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", expression, "' is no cron expression, which has five fields, as in '0 2 * * *'"));
  }
  Cron cron;
  const std::array values = {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_,
                             &cron.weekdays_};
  for (size_t i = 0; i < kFields.size(); ++i) {
    ASSIGN_OR_RETURN(*values[i], ParseField(words[i], kFields[i]));
  }
  if (cron.weekdays_[0]) cron.weekdays_.set(7);
  cron.either_day_ = !words[2].starts_with('*') && !words[4].starts_with('*');

  // Abseil would read a path as a file's name.
  const bool path = timezone.starts_with('/') || absl::StrContains(timezone, '.') ||
                    absl::StrContains(timezone, ':');
  if (!timezone.empty() && (path || !absl::LoadTimeZone(timezone, &cron.zone_))) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown time zone '", timezone,
                     "'; give one of the server's tzdata, such as Europe/Berlin"));
  }
  if (cron.After(absl::UnixEpoch()) == absl::InfiniteFuture()) {
    return absl::InvalidArgumentError(absl::StrCat("'", expression, "' never fires"));
  }
  return cron;
}

bool Cron::FiresOn(absl::CivilDay day) const {
  const bool by_date = days_[day.day()];
  const bool by_weekday = weekdays_[static_cast<size_t>(absl::GetWeekday(day)) + 1];
  return months_[day.month()] && (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

absl::Time Cron::After(absl::Time time) const {
  const absl::CivilDay today = absl::ToCivilDay(time, zone_);
  for (absl::CivilDay day = today; day < today + kSearchedDays; ++day) {
    if (!FiresOn(day)) continue;
    for (absl::CivilMinute minute = day; minute < day + 1; ++minute) {
      if (!hours_[minute.hour()] || !minutes_[minute.minute()]) continue;
      const absl::Time firing = absl::FromCivil(minute, zone_);
      if (firing > time) return firing;
    }
  }
  return absl::InfiniteFuture();
}

}  // namespace gradgate
