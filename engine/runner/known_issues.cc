#include "engine/runner/known_issues.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/text.h"

namespace gradgate {
namespace {

bool Covers(const KnownIssue& issue, v1::Check kind) {
  return issue.checks.empty() || issue.checks.contains(Name(kind));
}

bool Reproduces(const KnownIssue& issue) { return !issue.reproduces || issue.reproduces(); }

}  // namespace

KnownIssues::KnownIssues(const Case& checked, const Setting& setting) {
  for (const KnownIssue& issue : checked.known_issues) {
    if (issue.training.value_or(setting.training) == setting.training &&
        (issue.dtypes.empty() || issue.dtypes.contains(setting.dtype)) &&
        (issue.devices.empty() || issue.devices.contains(setting.device.type))) {
      issues_.push_back(&issue);
    }
  }
}

bool KnownIssues::CoverWhole(v1::Check kind) const {
  return std::ranges::any_of(issues_, [&](const KnownIssue* issue) {
    return Covers(*issue, kind) && !issue->explains && Reproduces(*issue);
  });
}

bool KnownIssues::Explain(const v1::CheckResult& failure) {
  const auto found = std::ranges::find_if(issues_, [&](const KnownIssue* issue) {
    return Covers(*issue, failure.kind()) && (!issue->explains || issue->explains(failure)) &&
           Reproduces(*issue);
  });
  if (found == issues_.end()) return false;
  shown_.insert(*found);
  return true;
}

void KnownIssues::Report(v1::Result& result) const {
  for (const KnownIssue* issue : issues_) {
    const bool shown = shown_.contains(issue);
    bool passes = false;
    for (v1::CheckResult& check : *result.mutable_checks()) {
      if (!Covers(*issue, check.kind())) continue;
      passes |= check.verdict() == v1::VERDICT_PASS;
      // A wrong value, such as a NaN, can make the issue's other checks inconclusive.
      if (shown && check.verdict() == v1::VERDICT_INCONCLUSIVE)
        check.set_verdict(v1::VERDICT_KNOWN_ISSUE);
    }
    if (!shown && (!passes || issue->elusive || !Reproduces(*issue))) continue;
    result.set_message(
        Tail(absl::StrCat(result.message(), result.message().empty() ? "" : "\n",
                          shown ? "Known issue: " : "A known issue did not show: ", issue->about)));
  }
}

}  // namespace gradgate
