#include "engine/checks/check_case.h"

#include <ATen/Context.h>
#include <c10/core/GradMode.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "engine/checks/examination.h"
#include "engine/checks/saved_tensors.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

bool Chosen(const v1::Options& options, v1::Check kind, bool by_default) {
  return options.checks().empty() ? by_default : std::ranges::count(options.checks(), kind) > 0;
}

void AddCheck(v1::Check kind, const Finding& finding, v1::Result& result) {
  v1::CheckResult& check = *result.add_checks();
  check.set_kind(kind);
  check.set_verdict(finding.verdict);
  check.set_message(Tail(finding.message));
  check.set_probes(1);
}

Finding CheckErrors(Stage& stage, const std::string& expected) {
  try {
    stage.PointAt(stage.setting().sizes, Probe::kDeclared);
  } catch (const Raised& error) {
    if (absl::StrContains(LastWords(error.what()), expected)) return Finding::Pass();
    return Finding::Fail(absl::StrCat("refused, but not with \"", expected, "\": ", error.what()));
  }
  return Finding::Fail(
      absl::StrCat("accepted, though it should be refused with \"", expected, "\""));
}

bool Covers(const KnownIssue& issue, const Setting& setting, v1::Check kind) {
  return issue.training.value_or(setting.training) == setting.training &&
         (issue.checks.empty() || issue.checks.contains(Name(kind))) &&
         (issue.dtypes.empty() || issue.dtypes.contains(setting.dtype)) &&
         (issue.devices.empty() ||
          issue.devices.contains(c10::DeviceTypeName(setting.device.type(), true)));
}

Examination::Plan PlanFor(const Case& checked, const CheckRequest& request, const Point& declared,
                          bool compiled, v1::Result& result) {
  const v1::Options& options = request.options;
  Examination::Plan plan{.thorough = options.thorough(), .announce = request.announce};
  for (const CheckEntry& check : kChecks) {
    const bool applies = check.kind != v1::CHECK_PRECISION || !declared.exact();
    if (!Chosen(options, check.kind, check.by_default && applies)) continue;
    if (compiled && !check.when_compiled) {
      AddCheck(check.kind, Finding::Skip("only for the eager variant"), result);
    } else {
      plan.checks.push_back(&check);
    }
    for (const KnownIssue& issue : checked.known_issues) {
      if (Covers(issue, request.setting, check.kind)) plan.known.insert(check.kind);
    }
  }
  for (const NamedSize& size : checked.sizes) {
    if (!compiled && !options.sizes().contains(size.name)) plan.free_sizes.push_back(size);
  }
  return plan;
}

void ApplyKnownIssues(const Case& checked, const Setting& setting, v1::Result& result) {
  for (const KnownIssue& issue : checked.known_issues) {
    bool passes = false, fails = false;
    for (v1::CheckResult& check : *result.mutable_checks()) {
      if (!Covers(issue, setting, check.kind())) continue;
      passes |= check.verdict() == v1::VERDICT_PASS;
      if (check.verdict() != v1::VERDICT_FAIL) continue;
      fails = true;
      check.set_verdict(v1::VERDICT_KNOWN_ISSUE);
    }
    // A wrong value, such as a NaN, may leave the issue's other checks with nothing to go on.
    for (v1::CheckResult& check : *result.mutable_checks()) {
      if (fails && check.verdict() == v1::VERDICT_INCONCLUSIVE &&
          Covers(issue, setting, check.kind())) {
        check.set_verdict(v1::VERDICT_KNOWN_ISSUE);
      }
    }
    if (!fails && (!passes || issue.elusive)) continue;
    result.set_message(
        Tail(absl::StrCat(result.message(), result.message().empty() ? "" : "\n",
                          fails ? "Known issue: " : "A known issue did not show: ", issue.about)));
  }
}

void Conclude(v1::Result& result) {
  result.set_verdict(v1::VERDICT_SKIPPED);
  for (const v1::CheckResult& check : result.checks())
    result.set_verdict(Worse(result.verdict(), check.verdict()));
  if (result.verdict() != v1::VERDICT_SKIPPED) return;
  result.set_message(result.checks().empty() ? "none of the chosen checks applies"
                                             : result.checks(0).message());
}

bool NoOutputIsFinite(Point& point) {
  const numeric::Vector y = point.subject().SiteFor({}).y;
  return y.size() > 0 && Measure(y, y.all()).non_finite == y.size();
}

// The case's values mean something in float64, and nothing once they are rounded to this dtype.
bool OutOfRange(const Case& checked, Setting setting, Point& declared) {
  if (declared.exact() || !NoOutputIsFinite(declared) || declared.wide() == nullptr) return false;
  const numeric::Vector wide = declared.wide()->SiteFor({}).y;
  if (Measure(wide, wide.all()).non_finite < wide.size()) return false;
  setting.dtype = c10::isComplexType(setting.dtype) ? at::kComplexDouble : at::kDouble;
  try {
    Stage stage(checked, setting, false, false);
    Point exact = stage.PointAt(setting.sizes, Probe::kDeclared);
    return !NoOutputIsFinite(exact);
  } catch (const Raised&) {
    return false;
  }
}

bool Works(const Case& tried, const Setting& setting) {
  try {
    Stage(tried, setting, false, false).PointAt(setting.sizes, Probe::kDeclared);
    return true;
  } catch (const Raised&) {
    return false;
  }
}

}  // namespace

void ExplainRefusal(const Case& refused, const Setting& setting, const std::exception& error,
                    v1::Result& result) {
  std::vector<at::Device> devices = {setting.device};
  if (!setting.device.is_cpu()) devices.emplace_back(at::kCPU);
  if (setting.device.is_cpu() && at::globalContext().hasCUDA()) devices.emplace_back(at::kCUDA);
  // What a case declares, it must accept. A variant's error is about the variant.
  const bool may_refuse = setting.variant.empty() || !Works(refused, [&] {
                            Setting eager = setting;
                            eager.variant.clear();
                            return eager;
                          }());
  for (const at::Device device : devices) {
    for (const at::ScalarType dtype :
         {setting.dtype, at::kFloat, at::kDouble, at::kBFloat16, at::kHalf, at::kComplexDouble}) {
      const bool other_dtype = dtype != setting.dtype, other_device = device != setting.device;
      if (!may_refuse || (!other_dtype && !other_device) ||
          (other_dtype && !refused.dtypes.empty()) || (other_device && !refused.devices.empty())) {
        continue;
      }
      Setting other = setting;
      other.dtype = dtype;
      other.device = device;
      other.variant.clear();
      if (!Works(refused, other)) continue;
      result.set_verdict(v1::VERDICT_SKIPPED);
      return result.set_message(Tail(absl::StrCat(
          "refuses this ", other_device ? "device: " : "dtype: ", LastWords(error.what()))));
    }
  }
  const bool building = dynamic_cast<const BuildRaised*>(&error) != nullptr;
  result.set_verdict(v1::VERDICT_ERROR);
  result.set_message(Tail(
      absl::StrCat(building ? "the case's set-up raises: " : "forward raises: ", error.what())));
}

bool CheckCase(const Case& checked, const CheckRequest& request, v1::Result& result) {
  const c10::AutoGradMode grad_mode(true);
  const absl::Time start = absl::Now();
  const v1::Options& options = request.options;
  Stage stage(checked, request.setting, options.exhaustive(), request.check_captured);
  bool has_modes = false;
  if (checked.error) {
    if (Chosen(options, v1::CHECK_ERRORS, true))
      AddCheck(v1::CHECK_ERRORS, CheckErrors(stage, *checked.error), result);
  } else {
    std::optional<Point> declared;
    try {
      declared.emplace(stage.PointAt(request.setting.sizes, Probe::kDeclared));
    } catch (const Raised& error) {
      ExplainRefusal(checked, request.setting, error, result);
      // A module may refuse in one mode only.
      return dynamic_cast<const BuildRaised*>(&error) == nullptr &&
             stage.Build(request.setting).has_modes;
    }
    const Instance& instance = declared->subject().instance();
    has_modes = instance.has_modes;
    if (OutOfRange(checked, request.setting, *declared)) {
      result.set_verdict(v1::VERDICT_SKIPPED);
      result.set_message("the case's values do not fit this dtype");
      return has_modes;
    }
    Examination::Plan plan = PlanFor(checked, request, *declared, instance.compiled, result);
    // Extra points stop in good time, so that they cannot turn a verdict into a timeout.
    const double timeout =
        options.timeout_seconds() > 0 ? options.timeout_seconds() : kDefaultTimeoutSeconds;
    if (request.timed) plan.deadline = start + absl::Seconds(timeout / 3);
    for (Examination::Outcome& outcome : Examination(stage, std::move(plan)).Run(*declared)) {
      if (options.save_tensors() && result.tensors().empty()) SaveTensors(outcome.tensors, result);
      *result.add_checks() = std::move(outcome.result);
    }
  }
  ApplyKnownIssues(checked, request.setting, result);
  Conclude(result);
  return has_modes;
}

}  // namespace gradgate
