#include <gtest/gtest.h>

#include <stdexcept>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

Finding Check(const Example& example) { return RunCheck(CheckForward, example); }

Function Scaled(double factor) {
  return [=](const Arrays& x) { return Arrays{factor * Sin(x[0])}; };
}

TEST(Forward, AgreesWithAnEqualReferenceInEachDtype) {
  for (const Dtype dtype : {Dtype::kFloat64, Dtype::kFloat32, Dtype::kBFloat16})
    EXPECT_THAT(Check({.function = Sine(), .reference = Scaled(1), .dtype = dtype}), Passes());
}

TEST(Forward, ASmallDifferenceFromTheReferenceFails) {
  EXPECT_THAT(Check({Scaled(1 + 1e-5), Sine()}), FailsWith("in the reference"));
}

TEST(Forward, OtherOutputsThanTheReferencesFail) {
  const auto two = [](const Arrays& x) { return Arrays{Sin(x[0]), Cos(x[0])}; };
  EXPECT_THAT(Check({Sine(), two}), FailsWith("the reference returns 2 tensors"));
}

TEST(Forward, AReferenceThatRaisesIsAnError) {
  const Finding finding =
      Check({Sine(), [](const Arrays&) -> Arrays { throw std::runtime_error("a typo"); }});
  EXPECT_EQ(finding.verdict, v1::VERDICT_ERROR);
  EXPECT_EQ(finding.message, "the reference raises: a typo");
}

TEST(Forward, AnotherResultWithGradModeOffFails) {
  const auto function = [](const Arrays& x) { return Scaled(GradIsOn() ? 1 : 1.01)(x); };
  EXPECT_THAT(Check({function}), FailsWith("with grad mode off"));
}

TEST(Forward, ADeviceIsComparedWithTheCpu) {
  const auto function = [](const Arrays& x) { return Scaled(x[0]->device().is_cpu() ? 1 : 2)(x); };
  EXPECT_THAT(Check({.function = function, .device = {"cuda"}}), FailsWith("on the CPU"));
  EXPECT_THAT(Check({.function = Sine(), .device = {"cuda"}}), Passes());
}

}  // namespace
}  // namespace gradgate::fake
