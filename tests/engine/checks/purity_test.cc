#include <gtest/gtest.h>

#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

Finding Check(const Operation& operation) { return RunCheck(CheckPurity, {operation}); }

TEST(Purity, APureOperationPasses) { EXPECT_THAT(Check(Sine()), Passes()); }

TEST(Purity, AForwardThatWritesToItsInputFails) {
  const auto writing = [](bool bump) {
    Operation sine = Sine();
    sine.forward = [=](const Arrays& x) {
      const Arrays y = Sine()(x);
      Memory(x[0])[0] += 1;
      Of(x[0]).view.storage->version += bump ? 1 : 0;
      return y;
    };
    return sine;
  };
  EXPECT_THAT(Check(writing(false)), FailsWith("overwrites `x` without a version bump"));
  EXPECT_THAT(Check(writing(true)), FailsWith("writes to `x` and does not mark it dirty"));
}

TEST(Purity, ABackwardThatWritesToTheUpstreamGradientFails) {
  Operation sine = Sine();
  sine.backward = [](const Arrays& x, const Arrays& v) {
    const Arrays gradients = Sine().backward(x, v);
    Memory(v[0])[0] = 0;
    return gradients;
  };
  EXPECT_THAT(Check(sine), FailsWith("backward overwrites the upstream gradient"));
}

TEST(Purity, AddingIntoUninitializedMemoryFails) {
  Operation sine = Sine();
  sine.forward = [](const Arrays& x) { return Arrays{Uninitialized(x[0]) + Sin(x[0])}; };
  EXPECT_THAT(Check(sine), FailsWith("when new memory holds NaN"));
}

TEST(Purity, AResultThatChangesFromCallToCallFails) {
  double calls = 0;
  Operation sine = Sine();
  sine.forward = [&](const Arrays& x) { return Arrays{(1 + 0.1 * ++calls) * Sin(x[0])}; };
  EXPECT_EQ(Check(sine).verdict, v1::VERDICT_FAIL);
}

TEST(Purity, ABackwardThatConsumesWhatWasSavedFails) {
  const auto function = [](const Arrays& arguments) {
    Operation sine = Sine();
    sine.backward = [saved = Cos(arguments[0]->Data())](const Arrays&, const Arrays& v) {
      saved->SetData(*(saved * v[0]));
      return Arrays{saved->Data()};
    };
    return sine(arguments);
  };
  EXPECT_THAT(RunCheck(CheckPurity, {function}), FailsWith("in a second backward of one graph"));
}

TEST(Purity, StateThatTwoCallsShareFails) {
  ArrayPtr saved;
  const Operation sine{[&](const Arrays& x) {
                         saved = Cos(x[0]);
                         return Sine()(x);
                       },
                       [&](const Arrays&, const Arrays& v) { return Arrays{v[0] * saved}; }};
  EXPECT_THAT(Check(sine), FailsWith("when another call comes between forward and backward"));
}

}  // namespace
}  // namespace gradgate::fake
