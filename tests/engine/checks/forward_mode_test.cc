#include <gtest/gtest.h>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

TEST(ForwardMode, TheRightTangentPasses) {
  EXPECT_THAT(RunCheck(CheckForwardMode, {Sine()}), Passes());
}

TEST(ForwardMode, AWrongTangentFailsThoughTheGradientIsRight) {
  Operation sine = Sine();
  sine.jvp = [](const Arrays& x, const Arrays& u) { return Arrays{1.001 * u[0] * Cos(x[0])}; };
  EXPECT_THAT(RunCheck(CheckGradient, {sine}), Passes());
  EXPECT_THAT(RunCheck(CheckForwardMode, {sine}), FailsWith("tangent of `x` is wrong"));
}

TEST(ForwardMode, IsSkippedWhereItIsNotImplemented) {
  Operation sine = Sine();
  sine.jvp = nullptr;
  EXPECT_THAT(RunCheck(CheckForwardMode, {sine}), IsSkippedWith("it has no jvp"));
}

TEST(ForwardMode, AnyOtherErrorFails) {
  Operation sine = Sine();
  sine.jvp = [](const Arrays& x, const Arrays&) { return Arrays{x.at(1)}; };
  EXPECT_THAT(RunCheck(CheckForwardMode, {sine}), FailsWith("forward mode raises"));
}

}  // namespace
}  // namespace gradgate::fake
