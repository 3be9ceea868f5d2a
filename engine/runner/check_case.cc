#include "engine/runner/check_case.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "engine/boundary/errors.h"
#include "engine/evaluation/binding.h"
#include "engine/runner/case_runner.h"
#include "engine/runner/refusal.h"

namespace gradgate {
namespace {

bool Chosen(const v1::Options& options, v1::Check kind, bool by_default) {
  return options.checks().empty() ? by_default : std::ranges::count(options.checks(), kind) > 0;
}

v1::CheckResult& AddCheck(v1::Check kind, const Finding& finding, v1::Result& result) {
  v1::CheckResult& check = *result.add_checks();
  check.set_kind(kind);
  check.set_verdict(finding.verdict);
  check.set_message(Tail(finding.message));
  check.set_probes(1);
  return check;
}

Finding CheckErrors(PointFactory& points, const Case& checked) {
  const std::vector<std::string>& expected = checked.errors;
  const std::string wanted = absl::StrCat("\"", absl::StrJoin(expected, "\" or \""), "\"");
  try {
    points.PointAt(points.setting().sizes, Probe::kDeclared);
  } catch (const Raised& error) {
    if (dynamic_cast<const BuildRaised*>(&error) != nullptr && !checked.checks_constructor)
      return {v1::VERDICT_ERROR,
              absl::StrCat("the case's set-up raises, before the call: ", error.what())};
    for (const std::string& text : expected) {
      if (absl::StrContains(StripTraceback(error.what()), text)) return Finding::Pass();
    }
    return Finding::Fail(absl::StrCat("refused, but not with ", wanted, ": ", error.what()));
  }
  return Finding::Fail(absl::StrCat("accepted, though it should be refused with ", wanted));
}

CaseRunner::Plan PlanFor(const Case& checked, const CheckRequest& request, Point& declared,
                         Coverage& coverage, v1::Result& result) {
  const v1::Options& options = request.options;
  const bool compiled = declared.subject().instance().compiled;
  const bool timing = options.action() == v1::ACTION_BENCH;
  CaseRunner::Plan plan{
      .options = request.parts, .too_large = request.too_large, .listener = request.listener};
  plan.options.exhaustive = options.exhaustive();
  plan.options.thorough = options.thorough();
  plan.options.timing = timing;
  plan.options.may_be_empty = checked.may_be_empty;
  for (const CheckEntry& check : kChecks) {
    const bool applies = check.kind != v1::CHECK_PRECISION || !declared.exact();
    const bool claimed = checked.checks.contains(Name(check.kind));
    if (timing ? check.reach != CheckEntry::kEverywhere || !applies
               : !Chosen(options, check.kind, (check.by_default || claimed) && applies)) {
      continue;
    }
    if (!claimed && !checked.checks.empty()) {
      AddCheck(check.kind, Finding::Skip("the case does not claim it"), result);
    } else if (compiled && !check.when_compiled) {
      AddCheck(check.kind, Finding::Skip("only for the eager variant"), result);
    } else {
      plan.checks.push_back(&check);
    }
  }
  for (const NamedSize& size : checked.sizes) {
    if (timing || size.least == size.most || options.sizes().contains(size.name)) continue;
    if (compiled) {
      coverage.LeaveOut("other values of " + size.name, "each would cost a compilation");
    } else {
      plan.free_sizes.push_back(size);
    }
  }
  return plan;
}

void SaveTensors(Framework& framework, const std::map<std::string, ArrayPtr>& tensors,
                 v1::Result& result) {
  if (tensors.empty() || !result.tensors().empty()) return;
  std::string bytes = framework.Serialize(tensors);
  if (bytes.size() > kMaxSavedTensorBytes) {
    result.set_message(absl::StrCat("The tensors are not saved: they take over ",
                                    kMaxSavedTensorBytes >> 20, " MiB."));
  } else {
    result.set_tensors(std::move(bytes));
  }
}

// If only derivatives that training does not use are wrong, says how to claim the rest alone.
void HintAtChecks(v1::Result& result) {
  std::vector<std::string> passed;
  v1::CheckResult* last = nullptr;
  for (v1::CheckResult& check : *result.mutable_checks()) {
    if (check.verdict() == v1::VERDICT_PASS) passed.push_back(Name(check.kind()));
    if (check.verdict() != v1::VERDICT_FAIL) continue;
    if (std::ranges::find(kChecks, check.kind(), &CheckEntry::kind)->reach !=
        CheckEntry::kSmallSizes)
      return;
    last = &check;
  }
  if (last == nullptr || !std::ranges::contains(passed, Name(v1::CHECK_GRADIENT))) return;
  // A float64 result has no precision check, and the case's other dtypes do.
  if (!std::ranges::contains(passed, Name(v1::CHECK_PRECISION)))
    passed.push_back(Name(v1::CHECK_PRECISION));
  absl::StrAppend(last->mutable_message(),
                  "\nIf it does not claim this derivative, give the case checks=[\"",
                  absl::StrJoin(passed, "\", \""), "\"].");
}

void Skip(const std::string& reason, v1::Result& result) {
  result.set_verdict(v1::VERDICT_SKIPPED);
  result.set_message(reason);
}

void Conclude(const KnownIssues& known, v1::Result& result) {
  known.Report(result);
  result.set_verdict(v1::VERDICT_SKIPPED);
  for (const v1::CheckResult& check : result.checks())
    result.set_verdict(Worse(result.verdict(), check.verdict()));
  if (result.verdict() != v1::VERDICT_SKIPPED) return;
  Skip(result.checks().empty() ? "none of the chosen checks applies" : result.checks(0).message(),
       result);
}

void CheckRefused(Framework& framework, const Case& checked, const CheckRequest& request,
                  v1::Result& result) {
  KnownIssues known(checked, request.setting);
  if (Chosen(request.options, v1::CHECK_ERRORS, true)) {
    PointFactory points(framework, checked, request.setting, request.check_captured);
    const Finding finding = CheckErrors(points, checked);
    v1::CheckResult& check = AddCheck(v1::CHECK_ERRORS, finding, result);
    if (finding.failed() && known.Explain(check)) check.set_verdict(v1::VERDICT_KNOWN_ISSUE);
  }
  Conclude(known, result);
}

bool CheckAccepted(Framework& framework, const Case& checked, const CheckRequest& request,
                   v1::Result& result) {
  const v1::Options& options = request.options;
  PointFactory points(framework, checked, request.setting, request.check_captured);
  std::optional<Point> declared;
  try {
    declared.emplace(points.PointAt(request.setting.sizes, Probe::kDeclared));
  } catch (const Raised& error) {
    ExplainRefusal(framework, checked, request.setting, error, result);
    // A module may refuse in one mode only.
    return dynamic_cast<const BuildRaised*>(&error) == nullptr &&
           Build(framework, checked, request.setting).has_modes;
  }
  const bool has_modes = declared->subject().instance().has_modes;
  if (OutOfRange(checked, request.setting, *declared)) {
    Skip("the case's values do not fit this dtype", result);
    return has_modes;
  }
  Coverage coverage;
  CaseRunner::Plan plan = PlanFor(checked, request, *declared, coverage, result);
  KnownIssues known(checked, request.setting);
  for (CaseRunner::Outcome& outcome :
       CaseRunner(points, known, coverage, std::move(plan)).Run(*declared)) {
    if (options.save_tensors()) SaveTensors(framework, outcome.tensors, result);
    *result.add_checks() = std::move(outcome.result);
  }
  *result.mutable_coverage() = coverage.ToProto();
  HintAtChecks(result);
  Conclude(known, result);
  return has_modes;
}

}  // namespace

bool CheckCase(Framework& framework, const Case& checked, const CheckRequest& request,
               v1::Result& result) {
  const auto grad_mode = framework.SetGradMode(true);
  try {
    if (checked.errors.empty()) return CheckAccepted(framework, checked, request, result);
    CheckRefused(framework, checked, request, result);
  } catch (const Unavailable& unavailable) {
    Skip(unavailable.reason, result);
  }
  return false;
}

}  // namespace gradgate
