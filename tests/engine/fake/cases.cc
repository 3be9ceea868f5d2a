#include "tests/engine/fake/cases.h"

#include <random>

#include "common/names.h"
#include "engine/runner/point_factory.h"

namespace gradgate::fake {
namespace {

testing::Matcher<Finding> Is(v1::Verdict verdict, const std::string& text) {
  return testing::AllOf(testing::Field("verdict", &Finding::verdict, verdict),
                        testing::Field("message", &Finding::message, testing::HasSubstr(text)));
}

}  // namespace

Case CaseOf(const Example& example) {
  return {.build = [=](const Setting& setting) {
    Instance instance{.function = example.function,
                      .reference = example.reference,
                      .surrogate_gradient = example.surrogate_gradient};
    Ints shape = example.shape;
    if (setting.sizes.contains("rows")) shape[0] = setting.sizes.at("rows");
    std::mt19937_64 random(setting.seed);
    std::normal_distribution normal;
    for (const std::string& name : example.names) {
      Values values(ElementCount(shape));
      for (double& value : values)
        value = Rounded(normal(random), setting.rounding.value_or(setting.dtype));
      instance.inputs.push_back({name, FromValues({setting.dtype, setting.device}, shape, values),
                                 Input::Origin::kDrawn});
    }
    return instance;
  }};
}

Finding RunCheck(Finding (*check)(Point&), const Example& example, const CheckOptions& options) {
  const Case checked = CaseOf(example);
  PointFactory points(FakeFramework(), checked, {example.dtype, example.device}, true);
  Point point = points.PointAt({}, Probe::kDeclared);
  point.options() = options;
  return check(point);
}

testing::Matcher<Finding> Passes() { return Is(v1::VERDICT_PASS, ""); }
testing::Matcher<Finding> FailsWith(const std::string& text) { return Is(v1::VERDICT_FAIL, text); }

testing::Matcher<Finding> IsSkippedWith(const std::string& text) {
  return Is(v1::VERDICT_SKIPPED, text);
}

}  // namespace gradgate::fake

namespace gradgate {

void PrintTo(const Finding& finding, std::ostream* out) {
  *out << Name(finding.verdict) << ": " << finding.message;
}

}  // namespace gradgate
