#include "engine/runner/case_runner.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/names.h"
#include "common/text.h"
#include "engine/runner/non_finite.h"
#include "engine/runner/refusal.h"
#include "engine/runner/shrink.h"

namespace gradgate {
namespace {

// Up to this many elements, inputs and outputs are tried one at a time.
constexpr int64_t kMaxSubsetElements = int64_t{1} << 16;
// For shrinking one failure, in the units of Cost::work.
constexpr double kShrinkWork = 3e10;

bool Everywhere(const CheckEntry& check) { return check.reach == CheckEntry::kEverywhere; }
bool Dearer(const CheckEntry& check) { return !Everywhere(check); }

// A narrow type with a wider twin would only repeat the twin's finite differences.
bool AtItsWidest(Point& point) { return point.exact() || point.wide() == nullptr; }

void FillResult(const CheckEntry& check, const Finding& finding, const Location& location,
                v1::CheckResult& result) {
  std::string message = finding.message;
  if (finding.failed()) {
    result.mutable_sizes()->insert(location.sizes.begin(), location.sizes.end());
    if (location.profile != nullptr) {
      result.set_profile(location.profile->name);
      absl::StrAppend(&message, "\nFound with ", result.profile(), "; the declared values pass.");
    }
  }
  result.set_kind(check.kind);
  result.set_verdict(finding.verdict);
  result.set_message(Tail(message));
  result.set_resolution(finding.resolution);
  result.set_error(finding.error);
  if (finding.mismatch) *result.mutable_mismatch() = *finding.mismatch;
}

// Both raise; or both are wrong in a derivative, or both in a value, and both or neither finitely.
bool SameKind(const Finding& a, const Finding& b) {
  if (!a.mismatch || !b.mismatch) return a.mismatch.has_value() == b.mismatch.has_value();
  return a.mismatch->input().empty() == b.mismatch->input().empty() &&
         std::isfinite(a.mismatch->actual()) == std::isfinite(b.mismatch->actual());
}

}  // namespace

v1::CheckResult CaseRunner::Record::Result() const {
  v1::CheckResult result = counts;
  FillResult(*check, finding, location, result);
  if (known) result.set_verdict(v1::VERDICT_KNOWN_ISSUE);
  return result;
}

CaseRunner::CaseRunner(PointFactory& points, KnownIssues& known, Coverage& coverage, Plan plan)
    : points_(points),
      known_(known),
      coverage_(coverage),
      plan_(std::move(plan)),
      progress_(plan_.listener, [this] { return SoFar(); }) {
  for (const CheckEntry* check : plan_.checks) records_.push_back({check});
}

std::vector<CaseRunner::Outcome> CaseRunner::Run(Point& declared) {
  points_.counts().before_call = [this] { progress_.Continue(); };
  const absl::Cleanup stop_reporting = [this] { points_.counts().before_call = nullptr; };
  unfinished_ = {"the value profiles"};
  for (const NamedSize& size : plan_.free_sizes) unfinished_.push_back("the sweep of " + size.name);
  for (const CheckEntry* check : plan_.checks) {
    if (Dearer(*check)) unfinished_.push_back(Name(check->kind));
  }

  const Location location{points_.setting().sizes};
  Visit(declared, location, Everywhere);
  NoteNonFinite(declared, location);
  if (!plan_.options.timing) {
    progress_.Flush();
    VisitProfiles(declared, Everywhere);
    unfinished_.pop_front();
    progress_.Flush();
    SweepSizes(declared);
    RunDearerChecks(declared);
  }

  std::vector<Outcome> outcomes;
  outcomes.reserve(records_.size());
  for (Record& record : records_) {
    if (record.finding.failed() && !record.known) ShrinkFailure(record);
  }
  for (Record& record : records_)
    outcomes.push_back({record.Result(), std::move(record.finding.tensors)});
  return outcomes;
}

v1::Result CaseRunner::SoFar() const {
  v1::Result result;
  result.set_verdict(v1::VERDICT_INCONCLUSIVE);
  for (const Record& record : records_) {
    if (record.finding.failed() && !record.known) result.set_verdict(v1::VERDICT_FAIL);
    if (record.finding.failed() || record.finding.verdict == v1::VERDICT_INCONCLUSIVE)
      *result.add_checks() = record.Result();
  }
  const std::string rest =
      unfinished_.empty() ? "shrinking the failures" : absl::StrJoin(unfinished_, ", ");
  result.set_message(Tail(absl::StrCat("Not finished: ", rest, ".")));
  Coverage coverage = coverage_;
  coverage.LeaveOut(rest, "the case was cut off");
  *result.mutable_coverage() = coverage.ToProto();
  result.mutable_sizes()->insert(points_.setting().sizes.begin(), points_.setting().sizes.end());
  return result;
}

bool CaseRunner::Wanted(const Filter& filter) const {
  return std::ranges::any_of(
      records_, [&](const Record& record) { return !record.settled && filter(*record.check); });
}

CaseRunner::Record* CaseRunner::RecordFor(v1::Check preferred, v1::Check otherwise) {
  for (const v1::Check kind : {preferred, otherwise}) {
    for (Record& record : records_) {
      if (record.check->kind == kind) return &record;
    }
  }
  return records_.empty() ? nullptr : &records_.front();
}

void CaseRunner::Announce(const std::string& what, const Location& location) {
  const bool swept = location.sizes != points_.setting().sizes;
  progress_.Begin(what + location.Text(), swept ? location.sizes : Sizes());
}

bool CaseRunner::IsKnown(const CheckEntry& check, const Finding& failure,
                         const Location& location) {
  v1::CheckResult result;
  FillResult(check, failure, location, result);
  return known_.Explain(result);
}

// What the subject raises during the check becomes its finding.
Finding CaseRunner::RunCheck(const CheckEntry& check, Point& point, const Location& location,
                             bool subsets, bool explain) {
  Announce(absl::StrCat("the ", Name(check.kind), " check"), location);
  point.options() = plan_.options;
  point.options().subsets = subsets;
  point.options().explain = explain;
  point.options().is_known = [&](const Finding& failure) {
    return IsKnown(check, failure, location);
  };
  const absl::Cleanup restore = [&] {
    point.options() = {};
    // A tensor that outlives the point, as a global does, must not keep a step that was added to
    // it.
    for (const Input& input : point.subject().instance().inputs) {
      if (input.pinned) input.source->SetData(*input.value->Clone());
    }
  };
  while (true) {
    try {
      return check.run(point);
    } catch (const TwinRaised&) {
      if (!point.DropWide()) return Finding::Inconclusive("the derivative of a wider twin raises");
    } catch (const DerivativeRaised& error) {
      if (error.cause() == Cause::kRefusal && point.traits().probe == Probe::kSize)
        return Finding::Skip(absl::StrCat("backward refuses: ", StripTraceback(error.what())));
      return Finding::Fail(absl::StrCat("backward raises: ", error.what()));
    } catch (const ForwardRaised& error) {
      return Finding::Inconclusive(
          absl::StrCat("forward raises, though it did not at first: ", error.what()));
    }
  }
}

void CaseRunner::Visit(Point& point, const Location& location, const Filter& filter) {
  const bool declared = point.traits().probe == Probe::kDeclared;
  // Which inputs and outputs take part does not depend on the size, so one small point is enough.
  const bool subsets = !subsets_tried_ && !plan_.options.timing && location.profile == nullptr &&
                       point.subject().signature().elements() <= kMaxSubsetElements;
  subsets_tried_ |= subsets;
  // The gradient goes first.
  for (const bool gradient : {true, false}) {
    for (Record& record : records_) {
      const CheckEntry& check = *record.check;
      if (record.settled || (check.kind == v1::CHECK_GRADIENT) != gradient || !filter(check))
        continue;
      const absl::Time start = absl::Now();
      const CallCounts before = points_.counts();
      Finding finding = RunCheck(check, point, location, subsets, !known_.CoverWhole(check.kind));
      v1::CheckResult& counts = record.counts;
      counts.set_seconds(counts.seconds() + absl::ToDoubleSeconds(absl::Now() - start));
      counts.set_forward_calls(counts.forward_calls() + points_.counts().forward - before.forward);
      counts.set_backward_calls(counts.backward_calls() + points_.counts().backward -
                                before.backward);
      if (declared && (finding.passed() || finding.failed()))
        coverage_.AddTensors(point.subject(), gradient);
      Note(record, std::move(finding), location, declared);
    }
  }
}

void CaseRunner::Note(Record& record, Finding finding, const Location& location, bool declared) {
  if (finding.verdict == v1::VERDICT_UNSPECIFIED) return;
  const CheckEntry& check = *record.check;
  coverage_.Add(finding);
  record.counts.set_probes(record.counts.probes() + 1);
  const bool judged = finding.passed() || finding.failed();
  // Where there is a gradient to check, a point counts as reached only if that was judged.
  const Record& leading = *RecordFor(v1::CHECK_GRADIENT, v1::CHECK_FORWARD);
  if (judged && (&record == &leading || leading.settled)) coverage_.AddPoint(location);
  if (!declared && !finding.failed()) {
    if (judged) return;
    record.counts.set_unjudged_probes(record.counts.unjudged_probes() + 1);
    return coverage_.LeaveOut(Name(check.kind), location, finding.message);
  }
  const bool known = finding.failed() && IsKnown(check, finding, location);
  if (known && record.known) return;
  record.known = known;
  record.settled = known ? known_.CoverWhole(check.kind)
                         : !finding.passed() && finding.verdict != v1::VERDICT_INCONCLUSIVE;
  record.finding = std::move(finding);
  record.location = location;
  if (record.finding.failed()) progress_.Flush();
}

void CaseRunner::NoteNonFinite(Point& point, const Location& location) {
  Record* record = RecordFor(v1::CHECK_GRADIENT, v1::CHECK_FORWARD);
  if (record == nullptr) return;
  const bool declared = point.traits().probe == Probe::kDeclared;
  const NonFinite found = FindNonFinite(point.subject());
  if (declared && !found.infinite.empty()) coverage_.LeaveOut(found.infinite, "infinite");
  if (found.nan.empty()) return;
  const bool larger = std::ranges::any_of(location.sizes, [&](const auto& size) {
    return size.second > points_.setting().sizes.at(size.first) &&
           (location.swept.empty() || location.swept == size.first);
  });
  // The mean of nothing is NaN, and so is the variance of one value.
  const bool empty = plan_.options.may_be_empty && point.subject().signature().has_empty_input();
  if (empty || (!declared && !larger))
    return coverage_.LeaveOut("NaN outputs", location, found.nan);
  if (record->finding.failed() || record->finding.message.starts_with("NaN")) return;
  record->finding = Finding::Inconclusive(absl::StrCat(
      "NaN outputs cannot be checked", declared ? "" : location.Text(), ": ", found.nan,
      ". If the inputs are outside the function's domain, give them bounds"));
}

void CaseRunner::NoteRefusal(const Raised& error, const Location& location, const Filter& filter) {
  const Finding failure =
      location.profile == nullptr ? FailureOfForward(points_, location.sizes, error) : Finding();
  if (failure.failed()) {
    Record& record = *RecordFor(v1::CHECK_FORWARD, v1::CHECK_GRADIENT);
    if (!record.settled) Note(record, failure, location, false);
    return;
  }
  coverage_.LeaveOut("", location, RefusalText(error));
  for (Record& record : records_) {
    if (record.settled || !filter(*record.check)) continue;
    record.counts.set_probes(record.counts.probes() + 1);
    record.counts.set_unjudged_probes(record.counts.unjudged_probes() + 1);
  }
}

void CaseRunner::VisitProfiles(Point& declared, const Filter& filter) {
  for (const Profile& profile : kProfiles) {
    if (!Wanted(filter)) return;
    const Location location{points_.setting().sizes, &profile};
    try {
      Announce("forward", location);
      std::optional<Point> point = PointFactory::WithProfile(declared, profile);
      if (!point) continue;
      Visit(*point, location, filter);
      NoteNonFinite(*point, location);
    } catch (const ForwardRaised& error) {
      NoteRefusal(error, location, filter);
    }
  }
}

void CaseRunner::SweepSizes(Point& declared) {
  if (plan_.free_sizes.empty()) return;
  Announce("counting the work", {points_.setting().sizes});
  declared_cost_ = CostOf(declared, true);
  SizeSweep sweep(
      points_.setting().sizes, declared_cost_, plan_.free_sizes,
      {.check = std::bind_front(&CaseRunner::VisitSizes, this),
       .measure = std::bind_front(&CaseRunner::Measure, this),
       .leave_out = [this](const auto& what, const auto& why) { coverage_.LeaveOut(what, why); },
       .wanted = [this] { return Wanted([](const CheckEntry&) { return true; }); }});
  sweep.VisitOddSize();
  for (const NamedSize& size : plan_.free_sizes) {
    sweep.Sweep(size);
    unfinished_.pop_front();
    progress_.Flush();
  }
}

std::optional<Cost> CaseRunner::Measure(const Sizes& sizes, bool count_work) {
  if (std::ranges::contains(plan_.too_large, sizes)) return std::nullopt;
  Announce("forward", {sizes});
  try {
    Point point = points_.PointAt(sizes, Probe::kSize);
    if (FindNonFinite(point.subject()).nan.empty()) return CostOf(point, count_work);
  } catch (const Raised&) {  // NOLINT(bugprone-empty-catch): the sweep of that size reports it.
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch)
  }
  return std::nullopt;
}

SizeSweep::Reached CaseRunner::VisitSizes(const SizeSweep::Step& step) {
  using Reached = SizeSweep::Reached;
  const Location location{step.sizes, nullptr, step.name};
  const bool waits = step.cheap && Wanted(Dearer);
  if (!waits && !Wanted(Everywhere)) return {};
  try {
    if (std::ranges::contains(plan_.too_large, step.sizes)) throw OutOfMemory();
    Announce("forward", location);
    Point point = points_.PointAt(step.sizes, Probe::kSize);
    Cost cost = CostOf(point, false);
    if (step.count_work && cost.Within(step.limit)) cost = CostOf(point, true);
    if (!cost.Within(step.limit)) return {Reached::kTooLarge, cost};
    Visit(point, location, Everywhere);
    NoteNonFinite(point, location);
    if (waits) waiting_.emplace_back(std::move(point), location);
    return {Reached::kChecked, cost};
  } catch (const Raised& error) {
    NoteRefusal(error, location, Everywhere);
    return {Reached::kRefused};
  } catch (const OutOfMemory&) {
    // The checker chose this size, so it is no crash.
    if (step.name.empty()) coverage_.LeaveOut("", location, "memory ran out");
    return {Reached::kOutOfMemory};
  }
}

void CaseRunner::RunDearerChecks(Point& declared) {
  const auto small = [](Point& point) {
    return [&point](const CheckEntry& check) {
      return check.reach == CheckEntry::kSmallSizes && AtItsWidest(point);
    };
  };
  Visit(declared, {points_.setting().sizes}, Dearer);
  if (plan_.options.thorough) VisitProfiles(declared, small(declared));
  for (; !waiting_.empty(); waiting_.pop_front()) {
    auto& [point, location] = waiting_.front();
    Visit(point, location, [&](const CheckEntry& check) {
      return small(point)(check) || (check.reach == CheckEntry::kOddSize && location.swept.empty());
    });
  }
  unfinished_.clear();
}

Finding CaseRunner::RunAt(const CheckEntry& check, const Location& location, bool explain) {
  if (std::ranges::contains(plan_.too_large, location.sizes)) return {};
  Announce("forward", location);
  try {
    Point base = points_.PointAt(location.sizes, Probe::kSize);
    std::optional<Point> profiled;
    if (location.profile != nullptr) profiled = PointFactory::WithProfile(base, *location.profile);
    if (location.profile != nullptr && !profiled) return {};
    const bool subsets = !profiled && base.subject().signature().elements() <= kMaxSubsetElements;
    Finding finding = RunCheck(check, profiled ? *profiled : base, location, subsets, explain);
    // Shrinking must not turn a new failure into a known one.
    return finding.failed() && IsKnown(check, finding, location) ? Finding() : finding;
  } catch (const Raised& error) {
    const bool decides = RecordFor(v1::CHECK_FORWARD, v1::CHECK_GRADIENT)->check == &check;
    return decides ? FailureOfForward(points_, location.sizes, error) : Finding();
  } catch (const OutOfMemory&) {
    return {};
  }
}

void CaseRunner::ShrinkFailure(Record& record) {
  if (plan_.free_sizes.empty()) return;
  // No smaller point costs more. One at which forward raises is taken to cost as the declared does.
  const double point_work = Measure(record.location.sizes, true).value_or(declared_cost_).work;
  double spent = 0;
  const auto fails = [&](const Sizes& sizes) -> std::optional<bool> {
    if (spent > kShrinkWork) return std::nullopt;
    const int64_t before = points_.counts().forward;
    const Finding finding = RunAt(*record.check, {sizes, record.location.profile}, false);
    spent += point_work * static_cast<double>(points_.counts().forward - before);
    if (finding.passed()) return false;
    return finding.failed() && SameKind(finding, record.finding) ? std::optional(true)
                                                                 : std::nullopt;
  };
  const Shrunk shrunk = Shrink(record.location.sizes, plan_.free_sizes, fails);
  std::string declared;
  if (shrunk.sizes != record.location.sizes) {
    Finding smaller = RunAt(*record.check, {shrunk.sizes, record.location.profile}, true);
    // A race need not show twice.
    if (!smaller.failed()) return;
    if (record.location.sizes == points_.setting().sizes && record.location.profile == nullptr &&
        record.finding.error > 0)
      declared = absl::StrFormat("\nAt the declared sizes, the relative error is %.2g.",
                                 record.finding.error);
    record.finding = std::move(smaller);
    record.location.sizes = shrunk.sizes;
  }
  // With a profile, a smaller size has other values, and may pass by chance.
  if (!shrunk.passing.empty() && record.location.profile == nullptr) {
    absl::StrAppend(&record.finding.message, "\n", absl::StrJoin(shrunk.passing, " passes; "),
                    " passes.");
  }
  record.finding.message += declared;
  progress_.Flush();
}

}  // namespace gradgate
