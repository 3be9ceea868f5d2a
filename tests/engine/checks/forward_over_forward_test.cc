#include <gtest/gtest.h>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

TEST(ForwardOverForward, TheRightOnePasses) {
  EXPECT_THAT(RunCheck(CheckForwardOverForward, {Sine()}), Passes());
}

TEST(ForwardOverForward, AJvpThatDropsTheOuterTangentFails) {
  Operation sine = Sine();
  sine.jvp = [](const Arrays& x, const Arrays& u) { return Arrays{u[0] * Cos(x[0]->Data())}; };
  EXPECT_THAT(RunCheck(CheckForwardMode, {sine}), Passes());
  EXPECT_THAT(RunCheck(CheckForwardOverForward, {sine}), FailsWith("forward-over-forward gives 0"));
}

TEST(ForwardOverForward, IsSkippedWithoutForwardMode) {
  Operation sine = Sine();
  sine.jvp = nullptr;
  EXPECT_THAT(RunCheck(CheckForwardOverForward, {sine}), IsSkippedWith("it has no jvp"));
}

}  // namespace
}  // namespace gradgate::fake
