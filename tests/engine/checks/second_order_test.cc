#include <gtest/gtest.h>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

// Its backward multiplies by `cosine`, whose own rules give the second derivative.
Operation SineThrough(const Operation& cosine) {
  Operation sine = Sine();
  sine.backward = [=](const Arrays& x, const Arrays& v) { return Arrays{v[0] * cosine(x)[0]}; };
  return sine;
}

// The signs are those of its backward and of its jvp. The right one is -1.
Operation Cosine(double reverse, double forward) {
  const auto rule = [](double sign) {
    return [=](const Arrays& x, const Arrays& w) { return Arrays{sign * w[0] * Sin(x[0])}; };
  };
  return {[](const Arrays& x) { return Arrays{Cos(x[0])}; }, rule(reverse), rule(forward)};
}

TEST(SecondOrder, TheRightOnePasses) {
  EXPECT_THAT(RunCheck(CheckSecondOrder, {SineThrough(Cosine(-1, -1))}), Passes());
}

TEST(SecondOrder, AWrongDoubleBackwardFailsThoughTheGradientIsRight) {
  const Example example{SineThrough(Cosine(1, -1))};
  EXPECT_THAT(RunCheck(CheckGradient, example), Passes());
  EXPECT_THAT(RunCheck(CheckSecondOrder, example), FailsWith("double backward gives"));
}

TEST(SecondOrder, AWrongTangentOfBackwardFails) {
  EXPECT_THAT(RunCheck(CheckSecondOrder, {SineThrough(Cosine(-1, 1))}),
              FailsWith("forward-over-reverse gives"));
}

TEST(SecondOrder, ABackwardThatDetachesOneFactorFails) {
  Operation sine = Sine();
  sine.backward = [](const Arrays& x, const Arrays& v) { return Arrays{v[0] * Cos(x[0]->Data())}; };
  EXPECT_THAT(RunCheck(CheckSecondOrder, {sine}), FailsWith("second derivative of `x` is wrong"));
}

TEST(SecondOrder, ABackwardThatIsNotDifferentiableIsSkipped) {
  Operation sine = Sine();
  sine.backward = [](const Arrays& x, const Arrays& v) {
    return Arrays{(v[0] * Cos(x[0]))->Data()};
  };
  EXPECT_THAT(RunCheck(CheckSecondOrder, {sine}), IsSkippedWith("not itself differentiable"));
}

}  // namespace
}  // namespace gradgate::fake
