// Comparisons with stored runs and with a schedule's baselines.
#include <gmock/gmock.h>

#include "tests/server/timing_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

TEST_F(TimingTest, ASlowdownIsReportedOnlyOnceARerunHasConfirmedIt) {
  const std::string baseline = Run(Bench("a"), {1}).id();
  const v1::Run fluke = Run(Bench("a", baseline), {1.5, 1.01});
  EXPECT_EQ(fluke.comparisons(0).change(), v1::CHANGE_SAME);
  EXPECT_EQ(fluke.results_size(), 1);
  EXPECT_EQ(OutcomeOf(Run(Bench("a", baseline), {1.5, 1.5})), Outcome::kSlower);
  EXPECT_EQ(OutcomeOf(Run(Bench("a", baseline), {1.5, 0.5, 1.5, 0.5})), Outcome::kNoAnswer);
}

TEST_F(TimingTest, ABusyMachineConfirmsNoSlowdownThatItCouldExplain) {
  const std::string baseline = Run(Bench("a"), {1}).id();
  throttled_ = true;
  const v1::Run near = Run(Bench("a", baseline), {1.4, 1.4, 1.4, 1.4});
  EXPECT_EQ(near.comparisons(0).change(), v1::CHANGE_INCONCLUSIVE);
  EXPECT_EQ(near.comparisons(0).message(), "other programs kept the machine busy");
  EXPECT_EQ(Run(Bench("a", baseline), {5, 5}).comparisons(0).change(), v1::CHANGE_SLOWER);
}

TEST_F(TimingTest, ASharedCoreMakesNoChangeAndNoLastingBaseline) {
  const auto night = [&](double contention, const std::vector<double>& seconds) {
    contention_ = contention;
    return Night(seconds).comparisons(0).change();
  };
  night(2.2, {1.6});
  EXPECT_EQ(night(1.4, {1}), v1::CHANGE_NO_BASELINE);
  EXPECT_EQ(night(1.4, {1}), v1::CHANGE_SAME);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(night(2.2, {1.6, 1.6, 1.6, 1.6}), v1::CHANGE_INCONCLUSIVE);
  EXPECT_EQ(night(1.4, {1}), v1::CHANGE_SAME);
  const v1::Series series = Call(GetHistory, v1::HistoryRequest())->series(0);
  EXPECT_TRUE(series.shifts().empty());
  EXPECT_EQ(std::ranges::count_if(series.points(), &v1::Series::Point::disturbed), 3);
}

TEST_F(TimingTest, HistoryShowsAStepThatContentionCannotExplain) {
  contention_ = 2.2;
  Night({1});
  contention_ = 1.4;
  const std::string slower = Night({3.1, 3.1}).id();
  const v1::Series series = Call(GetHistory, v1::HistoryRequest())->series(0);
  EXPECT_TRUE(series.points(0).disturbed());
  ASSERT_EQ(series.shifts_size(), 1);
  EXPECT_EQ(series.shifts(0).run(), slower);
}

TEST_F(TimingTest, TheBaselinesOwnFilesTellSlowerCodeFromASlowerMachine) {
  const std::string baseline = Run(Bench("old"), {1}).id();
  const v1::Run code = Run(Bench("new", baseline), {1.5, 1.5, 1.5}, v1::CHANGE_SLOWER);
  EXPECT_EQ(OutcomeOf(code), Outcome::kSlower);
  EXPECT_TRUE(code.comparisons(0).interleaved());
  const v1::Run machine = Run(Bench("new", baseline), {1.5, 1.5, 1.5}, v1::CHANGE_SAME);
  EXPECT_EQ(machine.comparisons(0).change(), v1::CHANGE_INCONCLUSIVE);
}

TEST_F(TimingTest, UnlikeHardwareIsNotComparedAndIsNoPass) {
  const std::string baseline = Run(Bench("a"), {1}).id();
  cpu_ = "another kind";
  const v1::Run run = Run(Bench("a", baseline), {5});
  EXPECT_THAT(run.comparisons(0).message(), HasSubstr("unlike hardware"));
  EXPECT_EQ(OutcomeOf(run), Outcome::kNoAnswer);
}

TEST_F(TimingTest, ARerunIsKeptForItsWorkerAndCancellingKeepsTheResult) {
  v1::CancelRunRequest cancel;
  cancel.set_run(Run(Bench("a", Run(Bench("a"), {1}).id()), {2}).id());
  EXPECT_TRUE(Take(From("b")).empty());
  Call(CancelRun, cancel).value();
  EXPECT_EQ(Read(cancel.run()).comparisons(0).change(), v1::CHANGE_INCONCLUSIVE);
}

TEST_F(TimingTest, ASlowdownStaysUntilItIsMutedOrAccepted) {
  EXPECT_EQ(OutcomeOf(Night({1})), Outcome::kOk);
  EXPECT_EQ(OutcomeOf(Night({2, 2})), Outcome::kSlower);
  v1::MuteRequest mute;
  mute.set_subjects("cases.py");
  mute.set_seconds(1.5 * absl::ToDoubleSeconds(kDay));
  Call(SetMute, mute).value();
  EXPECT_EQ(OutcomeOf(Night({2, 2})), Outcome::kOk);
  const v1::Run again = Night({2, 2});
  EXPECT_EQ(OutcomeOf(again), Outcome::kSlower);
  v1::AcceptRequest accept;
  accept.set_run(again.id());
  EXPECT_EQ(Call(Accept, accept)->series(), 1);
  EXPECT_EQ(Night({2}).comparisons(0).change(), v1::CHANGE_SAME);
}

TEST_F(TimingTest, ADriftAddsUpAndASpeedUpMovesTheBaseline) {
  for (const double seconds : {1.0, 1.0, 1.0, 1.02, 1.04})
    EXPECT_EQ(OutcomeOf(Night({seconds})), Outcome::kOk);
  EXPECT_EQ(OutcomeOf(Night({1.08, 1.08})), Outcome::kSlower);
  EXPECT_EQ(Night({0.5, 0.5}).comparisons(0).change(), v1::CHANGE_FASTER);
  EXPECT_EQ(OutcomeOf(Night({1, 1})), Outcome::kSlower);
}

}  // namespace
}  // namespace gradgate
