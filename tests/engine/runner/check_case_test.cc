#include "engine/runner/check_case.h"

#include <gtest/gtest.h>

#include <stdexcept>

#include "engine/boundary/errors.h"
#include "tests/engine/fake/cases.h"

namespace gradgate::fake {
namespace {

using ::testing::HasSubstr;

v1::Result Check(const Case& checked, v1::Check kind) {
  CheckRequest request;
  for (const NamedSize& size : checked.sizes) request.setting.sizes[size.name] = size.value;
  request.options.add_checks(kind);
  v1::Result result;
  CheckCase(FakeFramework(), checked, request, result);
  return result;
}

// A sine of 4 to 300 rows, whose gradient is doubled at the numbers of rows for which `wrong`
// holds.
Case WrongAt(const std::function<bool(int64_t)>& wrong) {
  Operation sine = Sine();
  sine.backward = [=](const Arrays& x, const Arrays& v) {
    return Arrays{(wrong(x[0]->sizes()[0]) ? 2 : 1) * v[0] * Cos(x[0])};
  };
  Case checked = CaseOf({.function = sine, .shape = {4, 2}});
  checked.sizes = {{.name = "rows", .value = 4, .least = 4, .most = 300}};
  return checked;
}

KnownIssue UpToEightRows(bool reproduces) {
  return {.about = "few rows",
          .checks = {"gradient"},
          .reproduces = [=] { return reproduces; },
          .explains = [](const v1::CheckResult& check) { return check.sizes().at("rows") <= 8; }};
}

TEST(CheckCase, AFaultAtALargerSizeIsFoundAndShrunk) {
  const v1::Result result =
      Check(WrongAt([](int64_t rows) { return rows > 100; }), v1::CHECK_GRADIENT);
  ASSERT_EQ(result.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(result.checks(0).sizes().at("rows"), 101);
  EXPECT_THAT(result.checks(0).message(), HasSubstr("rows=100 passes"));
}

TEST(CheckCase, AKnownIssueAppliesOnlyWhileItReproduces) {
  Case checked = WrongAt([](int64_t rows) { return rows <= 8; });
  checked.known_issues = {UpToEightRows(true)};
  const v1::Result known = Check(checked, v1::CHECK_GRADIENT);
  EXPECT_EQ(known.verdict(), v1::VERDICT_KNOWN_ISSUE);
  EXPECT_EQ(known.message(), "Known issue: few rows");
  checked.known_issues = {UpToEightRows(false)};
  EXPECT_EQ(Check(checked, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_FAIL);
}

TEST(CheckCase, AKnownIssueHidesNoOtherFailureOfItsCheck) {
  Case checked = WrongAt([](int64_t rows) { return rows <= 8 || rows > 100; });
  checked.known_issues = {UpToEightRows(true)};
  const v1::Result result = Check(checked, v1::CHECK_GRADIENT);
  ASSERT_EQ(result.verdict(), v1::VERDICT_FAIL);
  EXPECT_GT(result.checks(0).sizes().at("rows"), 100);
}

TEST(CheckCase, ARefusalMustHaveTheExpectedMessage) {
  const auto verdict = [](const Function& function) {
    Case checked = CaseOf({function});
    checked.errors = {"must be even"};
    return Check(checked, v1::CHECK_ERRORS).verdict();
  };
  const auto raising = [](const char* message) {
    return [=](const Arrays&) -> Arrays { throw std::runtime_error(message); };
  };
  EXPECT_EQ(verdict(raising("rows must be even")), v1::VERDICT_PASS);
  EXPECT_EQ(verdict(raising("index out of range")), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict(Sine()), v1::VERDICT_FAIL);
}

TEST(CheckCase, ARefusedDtypeIsSkippedIfAnotherWorks) {
  const auto only = [](Dtype dtype) {
    return CaseOf({[=](const Arrays& x) {
      if (x[0]->dtype() != dtype) throw std::runtime_error("wrong dtype");
      return Sine()(x);
    }});
  };
  EXPECT_EQ(Check(only(Dtype::kFloat32), v1::CHECK_GRADIENT).message(),
            "refuses this dtype: wrong dtype");
  EXPECT_EQ(Check(only(Dtype::kInt64), v1::CHECK_GRADIENT).verdict(), v1::VERDICT_ERROR);
}

TEST(CheckCase, ADeviceFaultIsNoRefusal) {
  const Case checked = CaseOf({[](const Arrays&) -> Arrays {
    throw std::runtime_error("CUDA error: an illegal memory access was encountered");
  }});
  EXPECT_THROW(Check(checked, v1::CHECK_GRADIENT), Crashed);
}

}  // namespace
}  // namespace gradgate::fake
