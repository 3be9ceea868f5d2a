#include <gtest/gtest.h>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

using ::testing::ElementsAre;

Finding Check(const Example& example) {
  return RunCheck(CheckGradient, example, {.subsets = true});
}

// Its backward adds `error` to d output[o] / d x[i], where both indices are row-major.
Operation SineWithError(int64_t o, int64_t i, double error) {
  Operation sine = Sine();
  sine.backward = [=, right = sine.backward](const Arrays& x, const Arrays& v) {
    const Arrays gradients = right(x, v);
    Memory(gradients[0])[i] += error * ValuesOf(v[0])[o];
    return gradients;
  };
  return sine;
}

TEST(Gradient, TheRightOnePassesInEachDtype) {
  const auto function = [](const Arrays& x) { return Arrays{Sin(x[0]) * x[1], Cos(x[1])}; };
  for (const Dtype dtype : {Dtype::kFloat64, Dtype::kFloat32, Dtype::kBFloat16})
    EXPECT_THAT(Check({.function = function, .names = {"x", "w"}, .dtype = dtype}), Passes());
}

TEST(Gradient, OneWrongEntryIsNamed) {
  const Finding finding =
      Check({.function = SineWithError(7'340, 1'798, 1e-3), .shape = {100, 100}});
  ASSERT_THAT(finding, FailsWith("d output[73, 40] / d x[17, 98]"));
  const v1::Mismatch mismatch = finding.mismatch.value_or(v1::Mismatch());
  EXPECT_THAT(mismatch.output_index(), ElementsAre(73, 40));
  EXPECT_THAT(mismatch.input_index(), ElementsAre(17, 98));
  EXPECT_NEAR(mismatch.actual(), 1e-3, 1e-12);
  EXPECT_NEAR(mismatch.expected(), 0, mismatch.bar());
  EXPECT_EQ(mismatch.pattern(), "Only this entry is affected.");
}

TEST(Gradient, AnErrorAboveTheStatedResolutionFails) {
  const Finding right = Check({Sine()});
  ASSERT_THAT(right, Passes());
  EXPECT_LT(right.resolution, 1e-4);
  EXPECT_THAT(Check({SineWithError(3, 20, 2 * right.resolution)}), FailsWith("`x` is wrong"));
}

TEST(Gradient, ACutGraphFails) {
  const auto detached = [](const Arrays& x) { return Arrays{Sin(x[0]->Data())}; };
  EXPECT_THAT(Check({detached}), FailsWith("No output requires grad"));
}

TEST(Gradient, ARandomMaskIsTheSameInEachCall) {
  const auto dropout = [](const Arrays& x) { return Arrays{x[0] * RandomMask(x[0])}; };
  EXPECT_THAT(Check({dropout}), Passes());
}

TEST(Gradient, AConditionOnTheWrongInputFails) {
  const Operation product{[](const Arrays& x) { return Arrays{x[0] * x[1]}; },
                          [](const Arrays& x, const Arrays& v) {
                            return x[0]->requires_grad() ? Arrays{v[0] * x[1], v[0] * x[0]}
                                                         : Arrays(2);
                          }};
  EXPECT_THAT(Check({.function = product, .names = {"x", "w"}}),
              FailsWith("when only `w` requires grad"));
}

TEST(Gradient, ABackwardThatNeedsEveryOutputFails) {
  const Operation both{[](const Arrays& x) { return Arrays{2 * x[0], 3 * x[0]}; },
                       [](const Arrays&, const Arrays& v) {
                         return Arrays{!v[0] ? nullptr : v[1] ? 2 * v[0] + 3 * v[1] : 2 * v[0]};
                       }};
  EXPECT_THAT(Check({both}), FailsWith("output1"));
}

TEST(Gradient, ASurrogateIsComparedWithItsReference) {
  const auto surrogate = [](double slope) {
    return Operation{Sine().forward,
                     [=](const Arrays&, const Arrays& v) { return Arrays{slope * v[0]}; }};
  };
  EXPECT_THAT(
      Check({.function = surrogate(1), .reference = surrogate(1), .surrogate_gradient = true}),
      Passes());
  EXPECT_THAT(
      Check({.function = surrogate(2), .reference = surrogate(1), .surrogate_gradient = true}),
      FailsWith("in the reference"));
}

}  // namespace
}  // namespace gradgate::fake
