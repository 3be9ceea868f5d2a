#include "engine/numeric/rounding_model.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tests/engine/numeric/elementwise.h"

namespace gradgate::numeric {
namespace {

constexpr int64_t kSize = 64;
constexpr Range kAll{0, kSize};
constexpr Format kFloat32{kFloat32Epsilon, std::numeric_limits<float>::min(),
                          std::numeric_limits<float>::max()};
constexpr Format kFloat16{0x1p-10, 0x1p-14, 65504};

double Identity(double x) { return x; }
double Exp(double x) { return std::exp(x); }

// An 8 by 8 tensor f(x), with x in [1, 2).
class RoundingModelTest : public testing::Test {
 protected:
  RoundingModelTest() {
    Random(1).FillUniform(x_.data(), kSize);
    for (double& element : x_) element += 1;
  }

  Vector Apply(const Scalar& f) const {
    return Vector::Generate(kSize, [&](int64_t i) { return f(x_[i]); });
  }

  RoundingModel ModelOf(const Scalar& f, Format format, RoundingModel::Options options = {}) {
    const auto sampler = [this, f](uint64_t seed, double size) {
      ++calls_;
      const Vector change = Random(seed).Signed(kSize, 1);
      return Vector::Generate(kSize, [&](int64_t i) { return f(x_[i] * (1 + size * change[i])); });
    };
    options.epsilon = format.epsilon;
    options.terms = {1};
    return {{{kAll, "y", {8, 8}, format}}, Apply(f), sampler, options, 1};
  }

  // Whether f's values pass with that relative error in all of them.
  bool Passes(const Scalar& f, double error, Format format,
              const RoundingModel::Options& options = {}) {
    const Vector actual = Apply([&](double x) { return f(x) * (1 + error); });
    return !ModelOf(f, format, options).Compare(actual, kAll);
  }

  Vector x_{kSize};
  int calls_ = 0;
};

TEST_F(RoundingModelTest, CorrectlyRoundedValuesPassWithoutACall) {
  const Vector rounded = Apply([](double x) -> double { return static_cast<float>(std::exp(x)); });
  EXPECT_FALSE(ModelOf(Exp, kFloat32).Compare(rounded, kAll));
  EXPECT_EQ(calls_, 0);
}

TEST_F(RoundingModelTest, NamesTheWorstElementAndCountsTheOthers) {
  const Vector actual = Apply(Exp);
  actual[20] += 0.01;
  actual[43] += 0.5;
  const Deviation worst = ModelOf(Exp, kFloat32).Compare(actual, kAll).value_or(Deviation());
  EXPECT_EQ(worst.position, 43);
  EXPECT_EQ(worst.count, 2);
  EXPECT_EQ(worst.actual, actual[43]);
  EXPECT_EQ(worst.expected, std::exp(x_[43]));
  EXPECT_LT(worst.allowance, 1e-4);
}

TEST_F(RoundingModelTest, TheAllowanceFollowsTheType) {
  EXPECT_TRUE(Passes(Exp, 1e-3, kFloat16));
  EXPECT_FALSE(Passes(Exp, 0.05, kFloat16));
  EXPECT_FALSE(Passes(Exp, 1e-3, kFloat32));
  // float64 may use a constant that was written for float32, and no worse.
  EXPECT_TRUE(Passes(Exp, kFloat32Epsilon / 2, Format()));
  EXPECT_FALSE(Passes(Exp, 1e-5, Format()));
}

TEST_F(RoundingModelTest, AnIllConditionedFunctionGetsMore) {
  EXPECT_FALSE(Passes(Identity, 1e-4, kFloat32));
  EXPECT_TRUE(Passes([](double x) { return std::sin(1000 * x); }, 1e-4, kFloat32));
}

TEST_F(RoundingModelTest, ALongSumGetsMoreInFloat32ButNotIn16Bits) {
  EXPECT_TRUE(Passes(Identity, 1e-4, kFloat32, {.longest_sum = 1 << 20}));
  EXPECT_FALSE(Passes(Identity, 0.05, kFloat16, {.longest_sum = 1 << 20}));
  EXPECT_TRUE(Passes(Identity, 0.05, kFloat16, {.longest_sum = 1 << 20, .narrow_sums = {true}}));
}

TEST_F(RoundingModelTest, RoundingInsideCountsUnlessTheFormulaIsUnstable) {
  const auto passes = [&](double spread, double error) {
    const auto rounded = [=](uint64_t, double, int64_t) { return Vector(kSize, spread); };
    return Passes(Identity, error, kFloat32, {.rounded = rounded});
  };
  EXPECT_FALSE(passes(0, 2e-5));
  EXPECT_TRUE(passes(5e-6, 2e-5));
  EXPECT_FALSE(passes(5e-6, 6e-5));
  EXPECT_FALSE(passes(1, 1e-4));
}

TEST_F(RoundingModelTest, AClaimedAccuracyIsAllowedAndNoMore) {
  EXPECT_TRUE(Passes(Identity, 1e-3, kFloat32, {.accuracy = 1e-3}));
  EXPECT_FALSE(Passes(Identity, 2e-3, kFloat32, {.accuracy = 1e-3}));
}

TEST_F(RoundingModelTest, ARepeatedCallIsNeverSampled) {
  EXPECT_TRUE(Passes(Identity, 1e-5, kFloat32, {.repeat = true}));
  EXPECT_FALSE(Passes(Identity, 1e-2, kFloat32, {.repeat = true}));
  EXPECT_EQ(calls_, 0);
}

TEST_F(RoundingModelTest, ANanFailsWhereTheTruthIsFinite) {
  const Vector actual = Apply(Exp);
  actual[7] = std::nan("");
  EXPECT_EQ(ModelOf(Exp, kFloat32).Compare(actual, kAll).value_or(Deviation()).position, 7);
}

TEST_F(RoundingModelTest, SkipsWhatTheTypeCannotHold) {
  const Vector zeros(kSize, 0), infinities(kSize, kInfinity);
  EXPECT_FALSE(ModelOf([](double) { return std::nan(""); }, kFloat16).Compare(zeros, kAll));
  EXPECT_FALSE(ModelOf([](double x) { return 1e-5 * x; }, kFloat16).Compare(zeros, kAll));
  EXPECT_FALSE(ModelOf([](double x) { return 1e5 * x; }, kFloat16).Compare(infinities, kAll));
  EXPECT_TRUE(ModelOf([](double x) { return 1e5 * x; }, kFloat32).Compare(infinities, kAll));
}

TEST_F(RoundingModelTest, TheWrongRegionsCoverExactlyTheWrongRow) {
  const Vector actual = Apply(Exp);
  for (int64_t k = 40; k < 48; ++k) actual[k] = 0;
  RoundingModel model = ModelOf(Exp, kFloat32);
  ASSERT_TRUE(model.Compare(actual, kAll));
  int64_t columns = 0;
  for (const Region& region : model.WrongRegions(actual, 0)) {
    EXPECT_EQ(std::pair(region.rows.begin, region.rows.end), (std::pair<int64_t, int64_t>(5, 6)));
    columns += region.columns.size();
  }
  EXPECT_EQ(columns, 8);
}

TEST_F(RoundingModelTest, AnErrorAsLargeAsTheResolutionIsCaughtInEveryElement) {
  const Vector truth = Apply(Exp);
  for (const Format format : {Format(), kFloat32, kFloat16}) {
    const double resolution = ModelOf(Exp, format).Resolution(kAll);
    for (int64_t k = 0; k < kSize; ++k) {
      const Vector actual = Apply(Exp);
      actual[k] += resolution * (truth[k] + Measure(truth, kAll).rms);
      RoundingModel model = ModelOf(Exp, format);
      EXPECT_TRUE(model.Compare(actual, kAll)) << format.epsilon << " at " << k;
      EXPECT_NEAR(model.Error(actual, kAll), (actual[k] - truth[k]) / Measure(truth, kAll).rms,
                  1e-12);
    }
  }
}

TEST_F(RoundingModelTest, ADifferenceJustAboveTheBoundIsNamed) {
  constexpr double kBound = 0.25;
  const Vector truth = Apply(Exp), actual = Apply(Exp);
  const double limit = kBound * (truth[3] + Measure(truth, kAll).rms);
  const RoundingModel model = ModelOf(Exp, kFloat16);
  actual[3] = truth[3] + 0.99 * limit;
  EXPECT_FALSE(model.BeyondBound(actual, kAll, kBound));
  actual[3] = truth[3] + 1.01 * limit;
  EXPECT_EQ(model.BeyondBound(actual, kAll, kBound).value_or(Deviation()).position, 3);
}

}  // namespace
}  // namespace gradgate::numeric
