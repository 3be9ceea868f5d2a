#include "server/schedule/cron.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

// The firings after `start`, in UTC.
std::string Firings(const char* expression, absl::CivilMinute start, int count) {
  const Cron cron = Cron::Parse(expression, "Europe/Berlin").value();
  absl::Time time = absl::FromCivil(start, absl::UTCTimeZone());
  std::string text;
  for (int i = 0; i < count; ++i) {
    time = cron.After(time);
    text += absl::FormatTime("%m-%d %H:%M,", time, absl::UTCTimeZone());
  }
  return text;
}

TEST(Cron, FiresOnceOnTheNightsThatLoseAndGainAnHour) {
  EXPECT_EQ(Firings("30 2 * * *", absl::CivilMinute(2027, 3, 27), 3),
            "03-27 01:30,03-28 01:00,03-29 00:30,");
  EXPECT_EQ(Firings("30 2 * * *", absl::CivilMinute(2027, 10, 30), 3),
            "10-30 00:30,10-31 00:30,11-01 01:30,");
}

TEST(Cron, ReadsNamesRangesAndSteps) {
  // The 1st of January 2027 is a Friday.
  EXPECT_EQ(Firings("0 12 * JAN sat-SUN", absl::CivilMinute(2027, 1, 1), 3),
            "01-02 11:00,01-03 11:00,01-09 11:00,");
  EXPECT_EQ(Firings("5/30 1 * * *", absl::CivilMinute(2027, 1, 1), 2), "01-01 00:05,01-01 00:35,");
  EXPECT_EQ(Firings("0 1 5 * mon", absl::CivilMinute(2027, 1, 1), 2), "01-04 00:00,01-05 00:00,");
}

TEST(Cron, RefusesWhatCannotFire) {
  for (const char* bad :
       {"", "0 2 * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *"}) {
    EXPECT_FALSE(Cron::Parse(bad, "").ok()) << bad;
  }
  EXPECT_FALSE(Cron::Parse("@daily", "Europe/Atlantis").ok());
  EXPECT_FALSE(Cron::Parse("@daily", "../zoneinfo/UTC").ok());
}

}  // namespace
}  // namespace gradgate
