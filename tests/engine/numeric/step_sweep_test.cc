#include "engine/numeric/step_sweep.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/engine/numeric/elementwise.h"

namespace gradgate::numeric {
namespace {

// The sweep of a function of one number. It never asks for the analytic slope.
StepSweep SweepOf(const Scalar& f, double x, const Background& background = {}) {
  Elementwise function(1, f, nullptr);
  const Vector one(1, 1);
  return {{&function, Direction::kReverse, Vector(1, x), Vector(1, f(x))}, one, one, background};
}

bool Allows(const StepSweep& sweep, double slope) {
  const auto [middle, radius] = sweep.Allowed();
  return std::abs(slope - middle) <= radius;
}

double Sine(double x) { return std::sin(x); }

TEST(StepSweep, ASmoothSlopeLiesWithinANarrowBar) {
  for (const double x : Bell(100, 1)) {
    const StepSweep sweep = SweepOf(Sine, x);
    EXPECT_FALSE(sweep.kinked()) << x;
    EXPECT_TRUE(Allows(sweep, std::cos(x))) << x;
    EXPECT_LT(sweep.Allowed().radius, 1e-9) << x;
  }
}

TEST(StepSweep, TakesAboutSeventyCallsWithTheLargestStepFirst) {
  int calls = 0;
  const StepSweep sweep = SweepOf([&](double x) { return ++calls, std::sin(x); }, 1);
  EXPECT_NEAR(calls, 70, 10);
  EXPECT_EQ(sweep.centrals().front().step, 0.125);
  EXPECT_TRUE(std::ranges::is_sorted(sweep.centrals(), std::greater(), &Estimate::step));
}

TEST(StepSweep, ShortensTheStepForAFastOscillation) {
  const StepSweep sweep = SweepOf([](double x) { return std::sin(1e4 * x); }, 0.3);
  EXPECT_TRUE(Allows(sweep, 1e4 * std::cos(3e3)));
  EXPECT_LT(sweep.Allowed().radius, 1e-3);
  EXPECT_LT(sweep.central().step, 1e-4);
}

TEST(StepSweep, ResolvesAnInputFarBelowTheUsualSmallestStep) {
  const StepSweep sweep = SweepOf([](double x) { return std::log(x); }, 1e-14);
  EXPECT_TRUE(Allows(sweep, 1e14));
  EXPECT_FALSE(Allows(sweep, 1.001e14));
}

TEST(StepSweep, FindsTheSlopeOfAFunctionThatComputesInFloat32) {
  for (const double x : Bell(100, 2)) {
    const StepSweep sweep =
        SweepOf([](double at) -> double { return std::sin(static_cast<float>(at)); }, x);
    // Near a maximum the rounded function is truly flat, and only large steps show the slope.
    const auto finds = [&](double slope) { return Allows(sweep, slope) || sweep.PlateauAt(slope); };
    EXPECT_TRUE(finds(std::cos(x))) << x;
    EXPECT_FALSE(finds(std::cos(x) + 1e-2)) << x;
  }
}

TEST(StepSweep, AKinkAllowsExactlyTheSlopesBetweenItsSides) {
  const StepSweep sweep = SweepOf([](double x) { return std::max(-x, 3 * x); }, 0);
  EXPECT_TRUE(sweep.kinked());
  EXPECT_NEAR(sweep.left().slope, -1, 1e-9);
  EXPECT_NEAR(sweep.right().slope, 3, 1e-9);
  EXPECT_NEAR(sweep.Allowed().middle, 1, 1e-9);
  EXPECT_NEAR(sweep.Allowed().radius, 2, 1e-9);
}

TEST(StepSweep, AKinkCloseByIsNotAKinkHere) {
  const StepSweep sweep = SweepOf([](double x) { return std::abs(x); }, 1e-6);
  EXPECT_FALSE(sweep.kinked());
  EXPECT_TRUE(Allows(sweep, 1));
  EXPECT_FALSE(Allows(sweep, 0.999));
}

TEST(StepSweep, AJumpHasNoSlope) {
  const StepSweep sweep = SweepOf([](double x) { return x > 0 ? x + 1 : x; }, 0);
  EXPECT_TRUE(sweep.kinked());
  EXPECT_EQ(sweep.Allowed().radius, kInfinity);
}

TEST(StepSweep, TheEdgeOfTheDomainHasOneSide) {
  const StepSweep sweep = SweepOf([](double x) { return x < 0 ? std::nan("") : 2 * x; }, 0);
  EXPECT_NEAR(sweep.right().slope, 2, 1e-9);
  EXPECT_EQ(sweep.left().error, kInfinity);
  EXPECT_TRUE(sweep.kinked());
}

TEST(StepSweep, AQuantisedFunctionHasASecondSlopeAtLargeSteps) {
  const StepSweep sweep = SweepOf([](double x) { return std::round(x * 4096) / 4096; }, 0.3);
  EXPECT_TRUE(Allows(sweep, 0));
  EXPECT_FALSE(Allows(sweep, 1));
  EXPECT_GT(sweep.PlateauAt(1).value_or(Estimate()).step, 1.0 / 4096);
  EXPECT_FALSE(sweep.PlateauAt(2));
}

TEST(StepSweep, NoiseSeenInOtherDirectionsWidensTheBar) {
  EXPECT_FALSE(Allows(SweepOf(Sine, 1), std::cos(1) + 1e-6));
  EXPECT_TRUE(Allows(SweepOf(Sine, 1, {.noise = 1e-6}), std::cos(1) + 1e-6));
}

}  // namespace
}  // namespace gradgate::numeric
