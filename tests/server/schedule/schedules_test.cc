#include <gmock/gmock.h>

#include "tests/server/timing_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

TEST_F(TimingTest, FiresOnceAcrossRestartsAndCatchesUpOnce) {
  EXPECT_EQ(Tick(), "");
  now_ += 10 * kDay;
  const std::string late = Tick();
  Serve({1});
  EXPECT_NE(late, "");
  EXPECT_EQ(Tick(), late);
  now_ += absl::Hours(18) - absl::Seconds(1);
  EXPECT_EQ(Tick(), late);
  now_ += absl::Seconds(1);
  EXPECT_NE(Tick(), late);
}

TEST_F(TimingTest, NeverOverlapsItselfAndYieldsToOtherRuns) {
  const std::string first = Night({}).id();
  now_ += 3 * kDay;
  EXPECT_EQ(Tick(), first);
  v1::ScheduleRequest trigger;
  trigger.set_trigger("nightly");
  EXPECT_THAT(Call(EditSchedules, trigger).status().message(), HasSubstr("still going"));
  EXPECT_EQ(Run(Bench("a"), {1}).state(), v1::STATE_FINISHED);
  EXPECT_EQ(Read(first).jobs_done(), 0);
  Serve({1});
  EXPECT_NE(Tick(), first);
}

TEST_F(TimingTest, AFailedCheckoutIsARefusedRun) {
  Schedule("", "repository");
  const v1::Run run = Night({});
  EXPECT_EQ(run.state(), v1::STATE_REFUSED);
  EXPECT_EQ(run.message(), "no such ref in repository");
}

TEST_F(TimingTest, ARepositorysCredentialsAreNeverShown) {
  for (const std::string credentials : {"token", "user:p@ss"}) {
    Schedule("", "https://" + credentials + "@example.com/a@b.git");
    EXPECT_EQ(Night({}).message(), "no such ref in https://example.com/a@b.git");
    EXPECT_EQ(Call(EditSchedules, v1::ScheduleRequest())->schedules(0).repository(),
              "https://example.com/a@b.git");
  }
}

}  // namespace
}  // namespace gradgate
