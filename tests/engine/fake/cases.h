// Cases over the fake framework, and matchers for what the checker says of them.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "engine/checks/checks.h"
#include "tests/engine/fake/operations.h"

namespace gradgate::fake {

// A function of drawn inputs, each of the same shape.
struct Example {
  Function function;
  Function reference;
  std::vector<std::string> names = {"x"};
  Ints shape = {4, 6};
  Dtype dtype = Dtype::kFloat64;
  Device device;
  bool surrogate_gradient = false;
};

// If its setting has a size named `rows`, that is the first of the shape.
Case CaseOf(const Example& example);

// Runs one check at the declared point only.
Finding RunCheck(Finding (*check)(Point&), const Example& example,
                 const CheckOptions& options = {});

testing::Matcher<Finding> Passes();
testing::Matcher<Finding> FailsWith(const std::string& text);
testing::Matcher<Finding> IsSkippedWith(const std::string& text);

}  // namespace gradgate::fake

namespace gradgate {

// For GoogleTest.
void PrintTo(const Finding& finding, std::ostream* out);

}  // namespace gradgate
