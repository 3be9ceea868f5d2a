#include "server/regression/trend.h"

#include <gtest/gtest.h>

#include <random>

namespace gradgate {
namespace {

std::vector<double> Noisy(int runs, unsigned seed, const std::function<double(int)>& level) {
  std::mt19937 random(seed);
  std::vector<double> seconds(runs);
  for (int i = 0; i < runs; ++i)
    seconds[i] = level(i) * std::lognormal_distribution(0.0, 0.02)(random);
  return seconds;
}

TEST(Trend, NamesTheRunOfAStepAndNoneOfNoise) {
  int named = 0, false_alarms = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const int at = 1 + static_cast<int>(seed % 29);
    const auto shifts = FindShifts(Noisy(30, seed, [&](int i) { return i < at ? 1 : 1.2; }), 0.05);
    named += shifts.size() == 1 && std::cmp_equal(shifts[0].index, at) && !shifts[0].drift ? 1 : 0;
    false_alarms += FindShifts(Noisy(30, seed, [](int) { return 1; }), 0.05).empty() ? 0 : 1;
  }
  EXPECT_GE(named, 95);
  EXPECT_LE(false_alarms, 2);
}

TEST(Trend, OneOddRunIsNoChangeAndTwoStepsAreTwo) {
  EXPECT_TRUE(FindShifts({1, 1, 1, 3, 1, 1}, 0.05).empty());
  EXPECT_TRUE(FindShifts({}, 0.05).empty());
  const auto shifts = FindShifts({1, 1, 1, 1.5, 1.5, 1.5, 3, 3, 3}, 0.05);
  ASSERT_EQ(shifts.size(), 2);
  EXPECT_NEAR(shifts[0].ratio, 1.5, 1e-9);
  EXPECT_NEAR(shifts[1].ratio, 2, 1e-9);
}

TEST(Trend, ASlowRunJustBeforeAStepDoesNotMoveIt) {
  const auto shifts = FindShifts({1, 1, 1, 1, 1.2, 1, 1.2, 1.2, 1.2}, 0.05);
  ASSERT_EQ(shifts.size(), 1);
  EXPECT_EQ(shifts[0].index, 6);
}

TEST(Trend, FindsWhereADriftOfOnePercentARunBegan) {
  const auto shifts =
      FindShifts(Noisy(50, 1, [](int i) { return std::pow(1.01, std::max(0, i - 20)); }), 0.05);
  ASSERT_EQ(shifts.size(), 1);
  EXPECT_TRUE(shifts[0].drift);
  EXPECT_NEAR(static_cast<double>(shifts[0].index), 21, 4);
  EXPECT_NEAR(shifts[0].ratio, 1.33, 0.06);
}

TEST(Trend, ANoisySeriesNeedsALargerChangeAndIsNeverCalledTheSame) {
  v1::Timing timing;
  timing.set_median_seconds(1.2);
  timing.set_low_seconds(1.2);
  timing.set_high_seconds(1.2);
  EXPECT_EQ(CompareTiming(timing, {{1}, RunNoise({1, 1, 1, 5, 5})}, 0.05, 4).change,
            v1::CHANGE_SLOWER);
  const double noise = RunNoise({1, 1.3, 1, 1.3, 1, 1.3, 1, 1.3});
  EXPECT_EQ(CompareTiming(timing, {{1}, noise}, 0.05, 4).change, v1::CHANGE_INCONCLUSIVE);
}

}  // namespace
}  // namespace gradgate
