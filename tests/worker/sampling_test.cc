#include "worker/sampling.h"

#include <gtest/gtest.h>

#include <random>

namespace gradgate::timing {
namespace {

// A machine whose clock moves only by the calls made on it.
struct Machine {
  // The seconds for one call of a side, at a time.
  std::function<double(int side, double now)> cost;
  std::function<double(double now)> contention = [](double) { return 0; };
  double now = 0;

  Samples Run(const Rule& rule) {
    const auto take = [&](const std::vector<Turn>& turns) {
      Block block{.contention = contention(now)};
      for (const Turn& turn : turns) {
        now += turn.calls * block.seconds.emplace_back(cost(turn.side, now));
      }
      block.contention = (block.contention + contention(now)) / 2;
      return block;
    };
    return Collect(rule, take, [&] { return now; }).value();
  }
};

TEST(Sampling, SteadySamplesStopEarly) {
  const Samples samples = Machine{[](int, double) { return 100e-6; }}.Run({});
  EXPECT_TRUE(samples.stable);
  EXPECT_LT(samples.elapsed, 0.1);
  EXPECT_EQ(samples.calls[0], 2);
}

TEST(Sampling, NoisySamplesStopAtTheBudgetAndSaySo) {
  int call = 0;
  const Samples samples = Machine{[&](int, double) { return ++call % 2 == 0 ? 0.01 : 0.02; }}.Run(
      {.budget_seconds = 0.5});
  EXPECT_FALSE(samples.stable);
  EXPECT_NEAR(samples.elapsed, 0.5, 0.03);
}

TEST(Sampling, ASlowSubjectGetsItsFewestSamplesBeyondTheBudget) {
  EXPECT_EQ(Machine{[](int, double) { return 10.0; }}.Run({}).seconds[0].size(), 5);
}

TEST(Sampling, WarmUpLastsWhileCallsGetFasterAndIsLeftOut) {
  double cost = 64e-4;
  const Samples samples =
      Machine{[&](int, double) { return cost = std::max(cost / 2, 1e-4); }}.Run({});
  EXPECT_EQ(std::ranges::max(samples.seconds[0]), 1e-4);
}

// Its core is shared until `quiet_from`.
Machine SharedUntil(double quiet_from) {
  return {[=](int, double now) { return now < quiet_from ? 160e-6 : 100e-6; },
          [=](double now) { return now < quiet_from ? 2.2 : 1.4; }};
}

TEST(Sampling, WaitsForAQuietCoreAndKeepsOnlyThoseSamples) {
  const Samples samples = SharedUntil(0.5).Run({.quiet = 1.4});
  EXPECT_EQ(std::ranges::max(samples.seconds[0]), 100e-6);
  EXPECT_DOUBLE_EQ(samples.contention, 1.4);
  EXPECT_LT(samples.elapsed, 0.55);
}

TEST(Sampling, LearnsWhatIsQuiet) {
  const Samples samples = SharedUntil(0.06).Run({});
  EXPECT_EQ(std::ranges::max(samples.seconds[0]), 100e-6);
  EXPECT_EQ(samples.quiet, 1.4);
}

TEST(Sampling, StopsWaitingOnAHostThatIsNeverQuietAgain) {
  Samples samples = SharedUntil(HUGE_VAL).Run({.quiet = 1.4});
  EXPECT_NEAR(samples.elapsed, 1, 0.01);
  EXPECT_NEAR(samples.contention, 2.2, 1e-9);
  for (int run = 0; run < 25; ++run) samples = SharedUntil(HUGE_VAL).Run({.quiet = samples.quiet});
  EXPECT_LT(samples.elapsed, 0.1);
}

TEST(Sampling, TheSummaryIgnoresAnOutlier) {
  v1::Timing timing;
  Summarise({.seconds = {{3, 1, 1000, 2, 4}}, .calls = {1}}, 0, timing);
  EXPECT_EQ(timing.median_seconds(), 3);
  EXPECT_EQ(timing.spread_seconds(), 2);
  EXPECT_EQ(timing.sample_seconds_size(), 5);
}

TEST(Sampling, TakingTurnsFindsFivePercentOnAMachineThatSwingsByFifty) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
  for (const double planted : {1.0, 1.05}) {
    Machine machine{[&](int side, double now) {
      const double load = std::fmod(now, 0.02) < 0.01 ? 1 : 1.5;
      const double interrupted = random() % 10 == 0 ? 20 : 1;
      return 1e-4 * (side == 0 ? planted : 1) * load * interrupted *
             std::lognormal_distribution(0.0, 0.02)(random);
    }};
    const Interval ratio = Ratio(machine.Run({.sides = 2, .z = 4}), 4);
    EXPECT_NEAR(ratio.estimate, planted, 0.01);
    EXPECT_EQ(Classify(ratio, 0.03), planted > 1 ? v1::CHANGE_SLOWER : v1::CHANGE_SAME);
  }
}

TEST(Sampling, NearRivalsMakeTheSameNumberOfCalls) {
  const Samples samples =
      Machine{[](int side, double) { return side == 0 ? 130e-6 : 140e-6; }}.Run({.sides = 2});
  EXPECT_EQ(samples.calls[0], samples.calls[1]);
}

TEST(Statistics, TheMediansIntervalCoversAsOftenAsItSays) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
  int covered = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> values(40);
    for (double& value : values) value = std::lognormal_distribution(0.0, 1.0)(random);
    const Interval median = MedianInterval(values, kZ95);
    covered += median.low <= 1 && 1 <= median.high ? 1 : 0;
  }
  EXPECT_GE(covered, 940);
  EXPECT_LT(covered, 995);
}

TEST(Statistics, AChangeMustBeLargeAndClear) {
  EXPECT_EQ(Classify({1.02, 1.019, 1.021}, 0.03), v1::CHANGE_SAME);
  EXPECT_EQ(Classify({1.2, 1.1, 1.3}, 0.03), v1::CHANGE_SLOWER);
  EXPECT_EQ(Classify({0.8, 0.7, 0.9}, 0.03), v1::CHANGE_FASTER);
  EXPECT_EQ(Classify({1.2, 0.99, 1.4}, 0.03), v1::CHANGE_INCONCLUSIVE);
  EXPECT_EQ(Classify({1.0, 0.8, 1.2}, 0.03), v1::CHANGE_INCONCLUSIVE);
  EXPECT_GT(ZForFamily(1000), ZForFamily(3));
}

TEST(Statistics, AChangeMustBeSeenTwiceInARow) {
  EXPECT_EQ(Settle(v1::CHANGE_UNSPECIFIED, v1::CHANGE_SLOWER, 1), std::nullopt);
  EXPECT_EQ(Settle(v1::CHANGE_SLOWER, v1::CHANGE_SLOWER, 2), v1::CHANGE_SLOWER);
  EXPECT_EQ(Settle(v1::CHANGE_SLOWER, v1::CHANGE_SAME, 2), v1::CHANGE_SAME);
  EXPECT_EQ(Settle(v1::CHANGE_FASTER, v1::CHANGE_SLOWER, 2), std::nullopt);
  EXPECT_EQ(Settle(v1::CHANGE_FASTER, v1::CHANGE_SLOWER, kMaxRounds), v1::CHANGE_INCONCLUSIVE);
}

}  // namespace
}  // namespace gradgate::timing
