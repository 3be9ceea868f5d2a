#include <gtest/gtest.h>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

Finding Check(const Function& function, Dtype dtype) {
  return RunCheck(CheckPrecision, {.function = function, .shape = {16, 16}, .dtype = dtype});
}

// A float32 array loses all but the bits of a bfloat16. Other dtypes stay as they are.
ArrayPtr Degraded(const ArrayPtr& array) {
  if (array->dtype() != Dtype::kFloat32) return array;
  return array->To({Dtype::kBFloat16})->To(array->type());
}

TEST(Precision, OrdinaryRoundingPasses) {
  const auto function = [](const Arrays& x) { return Arrays{Sin(x[0]) * x[0] + Cos(x[0])}; };
  for (const Dtype dtype : {Dtype::kFloat32, Dtype::kBFloat16, Dtype::kFloat16})
    EXPECT_THAT(Check(function, dtype), Passes());
}

TEST(Precision, AForwardInANarrowerTypeFails) {
  Operation sine = Sine();
  sine.forward = [](const Arrays& x) { return Arrays{Degraded(Sin(x[0]))}; };
  EXPECT_THAT(Check(sine, Dtype::kFloat32), FailsWith("output["));
}

TEST(Precision, ABackwardInANarrowerTypeFails) {
  Operation sine = Sine();
  sine.backward = [](const Arrays& x, const Arrays& v) {
    return Arrays{v[0] * Degraded(Cos(x[0]))};
  };
  EXPECT_THAT(Check(sine, Dtype::kFloat32), FailsWith("in float64"));
}

TEST(Precision, Float64HasNoWiderType) {
  EXPECT_THAT(Check(Sine(), Dtype::kFloat64), IsSkippedWith("no wider dtype"));
}

}  // namespace
}  // namespace gradgate::fake
