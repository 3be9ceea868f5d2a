// Custom torch::autograd::Functions, checked with no Python.
#include <ATen/TensorOperators.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <torch/csrc/autograd/custom_function.h>

#include "engine/checks/check_case.h"
#include "engine/boundary/maker.h"

namespace gradgate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using torch::autograd::AutogradContext;

// sin(x), whose backward adds `error` to d output[731, 402] / d input[17, 988].
struct Sine : torch::autograd::Function<Sine> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, double error) {
    context->save_for_backward({x});
    context->saved_data["error"] = error;
    return x.sin();
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    const at::Tensor gradient = upstream[0] * context->get_saved_variables()[0].cos();
    const double error = context->saved_data["error"].toDouble();
    if (error != 0) gradient[17][988] += error * upstream[0][731][402];
    return {gradient, at::Tensor()};
  }
};

v1::Result Check(int64_t side, double error, const std::vector<v1::Check>& checks) {
  const Case sine{.build = [=](const Setting& setting) {
    Input input = Maker(setting).Draw("input", {side, side});
    input.origin = Input::Origin::kGiven;
    return Instance{{input}, [=](const Tensors& x) { return Tensors{Sine::apply(x[0], error)}; }};
  }};
  CheckRequest request;
  request.options.mutable_checks()->Add(checks.begin(), checks.end());
  v1::Result result;
  CheckCase(sine, request, result);
  return result;
}

TEST(CppFunction, OneWrongEntryAmongAMillionElementsIsNamed) {
  const v1::Result result = Check(1000, 1e-3, {v1::CHECK_GRADIENT});
  ASSERT_EQ(result.verdict(), v1::VERDICT_FAIL);
  const v1::CheckResult& check = result.checks(0);
  EXPECT_THAT(check.message(), HasSubstr("d output[731, 402] / d input[17, 988]"));
  EXPECT_THAT(check.mismatch().output_index(), ElementsAre(731, 402));
  EXPECT_THAT(check.mismatch().input_index(), ElementsAre(17, 988));
  EXPECT_NEAR(check.mismatch().actual(), 1e-3, 1e-12);
  EXPECT_NEAR(check.mismatch().expected(), 0, check.mismatch().bar());
  EXPECT_EQ(check.mismatch().pattern(), "Only this entry is affected.");
  EXPECT_LT(check.forward_calls(), 300);
}

TEST(CppFunction, TheRightOnePassesInAFewCalls) {
  const v1::Result result = Check(1000, 0, {v1::CHECK_GRADIENT});
  ASSERT_EQ(result.verdict(), v1::VERDICT_PASS);
  EXPECT_LT(result.checks(0).resolution(), 1e-4);
  EXPECT_LE(result.checks(0).forward_calls(), 15);
  EXPECT_LE(result.checks(0).backward_calls(), 2);
}

TEST(CppFunction, IsSkippedForTheForwardModeThatItCannotHave) {
  const v1::Result result = Check(4, 0, {});
  EXPECT_EQ(result.verdict(), v1::VERDICT_PASS);
  for (const v1::CheckResult& check : result.checks()) {
    EXPECT_EQ(check.verdict(),
              check.kind() == v1::CHECK_FORWARD_MODE ? v1::VERDICT_SKIPPED : v1::VERDICT_PASS)
        << check.message();
  }
}

}  // namespace
}  // namespace gradgate
