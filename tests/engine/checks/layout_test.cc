#include <gtest/gtest.h>

#include <stdexcept>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

Finding Check(const Operation& operation) { return RunCheck(CheckLayout, {operation}); }

// What a kernel reads if it ignores the strides.
ArrayPtr AsIfContiguous(const ArrayPtr& array) {
  return Generate(array, [&](int64_t i) { return Memory(array)[i]; });
}

Arrays Contiguous(const Arrays& arrays) {
  if (!arrays[0]->contiguous()) throw std::runtime_error("it must be contiguous");
  return arrays;
}

TEST(Layout, AnOperationThatFollowsStridesPasses) { EXPECT_THAT(Check(Sine()), Passes()); }

TEST(Layout, AForwardThatIgnoresStridesFails) {
  Operation sine = Sine();
  sine.forward = [](const Arrays& x) { return Arrays{Sin(AsIfContiguous(x[0]))}; };
  EXPECT_THAT(Check(sine), FailsWith("when `x` is transposed"));
}

TEST(Layout, AForwardThatIgnoresTheOffsetFails) {
  Operation sine = Sine();
  sine.forward = [](const Arrays& x) {
    FakeArray::View view = Of(x[0]).view;
    view.offset = 0;
    return Arrays{Sin(std::make_shared<FakeArray>(view))};
  };
  EXPECT_THAT(Check(sine), FailsWith("at an offset in its storage"));
}

TEST(Layout, ABackwardThatIgnoresStridesFails) {
  Operation sine = Sine();
  sine.backward = [](const Arrays& x, const Arrays& v) {
    return Arrays{AsIfContiguous(v[0]) * Cos(x[0])};
  };
  EXPECT_THAT(Check(sine), FailsWith("when the upstream gradient is transposed"));
}

TEST(Layout, AForwardMayRefuseALayoutAndABackwardMayNot) {
  Operation sine = Sine();
  sine.forward = [](const Arrays& x) { return Sine()(Contiguous(x)); };
  EXPECT_THAT(Check(sine), Passes());
  sine.backward = [](const Arrays& x, const Arrays& v) {
    return Sine().backward(x, Contiguous(v));
  };
  EXPECT_THAT(Check(sine), FailsWith("backward raises when the upstream gradient is transposed"));
}

}  // namespace
}  // namespace gradgate::fake
