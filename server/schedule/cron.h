// When a five-field cron expression fires in a time zone. Pure.
//
// Each local time of day fires once: a time that daylight saving skips fires at the moment of
// the change, and one that it repeats fires at its first occurrence.
#pragma once

#include <bitset>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gradgate {

class Cron {
 public:
  // Minute, hour, day of the month, month and day of the week, with `*`, lists, ranges, steps and
  // names; or @hourly, @daily, @weekly or @monthly. An empty `timezone` is UTC.
  static absl::StatusOr<Cron> Parse(const std::string& expression, const std::string& timezone);

  // The first firing that is later than `time`.
  absl::Time After(absl::Time time) const;

 private:
  using Values = std::bitset<64>;

  bool FiresOn(absl::CivilDay day) const;

  Values minutes_, hours_, days_, months_, weekdays_;
  // As in cron, if both kinds of day are restricted then a day that matches either fires.
  bool either_day_ = false;
  absl::TimeZone zone_;
};

}  // namespace gradgate
