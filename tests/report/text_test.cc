// The phrases, the tables and the text that a terminal shows.
#include <gmock/gmock.h>

#include "report/text_report.h"
#include "report/text_table.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Phrases, TimesHaveThreeDigits) {
  EXPECT_EQ(SecondsText(1.234e-5), "12.3 us");
  EXPECT_EQ(SecondsText(0.9999e-3), "1 ms");
  EXPECT_EQ(SecondsText(1234.5), "1234 s");
}

TEST(TextReport, UsersTextCannotDriveTheTerminal) {
  v1::Run run;
  v1::Result& result = *run.add_results();
  result.set_subject("a\x1b[2J");
  result.set_verdict(v1::VERDICT_CRASH);
  result.set_output("\x1b]0;title\a");
  EXPECT_THAT(ResultText(result, true, "") + SummaryText(run), Not(HasSubstr("\x1b")));
}

TEST(Tables, GiveASchedulesNextTimeInItsOwnZone) {
  v1::Schedules schedules;
  v1::Schedule& schedule = *schedules.add_schedules();
  schedule.set_timezone("Europe/Berlin");
  schedule.mutable_next()->set_seconds(3600);
  EXPECT_THAT(SchedulesTable(schedules).back(), ::testing::Contains("1970-01-01 02:00 CET"));
}

TEST(Tables, LineUpInOtherScripts) {
  EXPECT_EQ(TableText({{"größe", "a"}, {"名前", "b"}}), "größe  a\n名前   b\n");
}

}  // namespace
}  // namespace gradgate
