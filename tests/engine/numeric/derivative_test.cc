#include "engine/numeric/derivative.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tests/engine/numeric/elementwise.h"

namespace gradgate::numeric {
namespace {

Elementwise Sine(int64_t size) {
  return {size, [](double x) { return std::sin(x); }, [](double x) { return std::cos(x); }};
}

Elementwise Relu(int64_t size, double slope_at_zero) {
  return {size, [](double x) { return std::max(x, 0.0); },
          [=](double x) { return x == 0  ? slope_at_zero
                                 : x > 0 ? 1
                                         : 0; }};
}

TEST(Derivative, ASmoothFunctionPassesInFourCalls) {
  Elementwise sine = Sine(10'000);
  const DerivativeResult result = sine.Verify(Bell(10'000, 1), 1);
  EXPECT_FALSE(result.fault);
  EXPECT_LT(result.resolution, 1e-5);
  EXPECT_EQ(sine.calls(), 1 + 4);
}

TEST(Derivative, AnErrorAsSmallAsTheResolutionIsFoundAndNamed) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const auto size = static_cast<int64_t>(1 + random.Next() % 2000);
    const auto output = static_cast<int64_t>(random.Next() % size),
               input = static_cast<int64_t>(random.Next() % size);
    const Direction direction = seed % 2 == 0 ? Direction::kReverse : Direction::kForward;
    const Vector x = Bell(size, seed);
    Elementwise sine = Sine(size);
    const DerivativeResult clean = sine.Verify(x, seed, direction);
    ASSERT_FALSE(clean.fault) << "seed " << seed;
    const Vector slopes = sine.Jvp(x, Vector(size, 1));
    sine.Plant(output, input, clean.resolution * Measure(slopes, slopes.all()).rms);
    const Fault fault = sine.Verify(x, seed, direction).fault.value_or(Fault{.input = -1});
    EXPECT_EQ(std::pair(fault.output, fault.input), std::pair(output, input)) << "seed " << seed;
  }
}

TEST(Derivative, ExhaustiveMeasuresEveryColumn) {
  Elementwise sine = Sine(30);
  EXPECT_FALSE(sine.Verify(Bell(30, 1), 1, Direction::kReverse, {.exhaustive = true}).fault);
  EXPECT_GE(sine.calls(), 4 * 30);
}

TEST(Derivative, AtAKinkAnySlopeBetweenTheSidesWillDo) {
  const Vector x = Bell(20, 2);
  x[3] = x[11] = 0;
  for (const double slope : {0.0, 0.5, 1.0}) {
    const DerivativeResult result = Relu(20, slope).Verify(x, 1);
    EXPECT_FALSE(result.fault) << slope;
    EXPECT_LT(result.resolution, 1e-5) << slope;
  }
  for (const double slope : {-0.5, 1.5, std::nan("")})
    EXPECT_TRUE(Relu(20, slope).Verify(x, 1).fault) << slope;
}

TEST(Derivative, RoundingInsideTheFunctionIsNoFault) {
  const auto rounded = [](double x) -> double { return std::sin(static_cast<float>(x)); };
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Vector x = Bell(50, seed);
    const DerivativeResult right =
        Elementwise(50, rounded, [](double at) { return std::cos(at); }).Verify(x, seed);
    EXPECT_FALSE(right.fault) << "seed " << seed;
    EXPECT_EQ(right.inconclusive, "") << "seed " << seed;
    EXPECT_TRUE(Elementwise(50, rounded, [](double at) { return 1.02 * std::cos(at); })
                    .Verify(x, seed)
                    .fault)
        << "seed " << seed;
  }
}

TEST(Derivative, AGradientLostInTheOutputsRoundingIsNoPass) {
  const DerivativeResult result =
      Elementwise(
          5, [](double x) { return 1e20 + x; }, [](double) { return 1; })
          .Verify(Bell(5, 1), 1);
  EXPECT_FALSE(result.fault);
  EXPECT_NE(result.inconclusive, "");
}

TEST(Derivative, NamesAConstantFactor) {
  const DerivativeResult result = Elementwise(
                                      9, [](double x) { return x * x; }, [](double x) { return x; })
                                      .Verify(Bell(9, 1), 1);
  EXPECT_THAT(result.fault.value_or(Fault()).pattern, testing::HasSubstr("0.5 times"));
}

TEST(Derivative, AFaultCarriesItsRegionsAndItsSteps) {
  Elementwise sine = Sine(1000);
  sine.Plant(700, 31, 0.25);
  const Fault fault = sine.Verify(Bell(1000, 1), 1).fault.value_or(Fault());
  ASSERT_EQ(fault.input_regions.size(), 1);
  ASSERT_EQ(fault.output_regions.size(), 1);
  const auto columns = [](const Region& region) {
    return std::pair(region.columns.begin, region.columns.size());
  };
  EXPECT_THAT(columns(fault.input_regions[0]), testing::Pair(31, 1));
  EXPECT_THAT(columns(fault.output_regions[0]), testing::Pair(700, 1));
  ASSERT_GT(fault.estimates.size(), 10);
  for (const Estimate& estimate : fault.estimates)
    EXPECT_NEAR(fault.analytic - estimate.slope, 0.25, 1e-3);
}

}  // namespace
}  // namespace gradgate::numeric
