#include "engine/runner/case_runner.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/names.h"
#include "common/text.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

// A swept point has at most this many elements in its inputs and outputs.
constexpr int64_t kMaxSweptElements = int64_t{1} << 20;
// Up to this many, the checks for small sizes run too.
constexpr int64_t kMaxSmallElements = int64_t{1} << 13;
// See PointTraits::tiny.
constexpr int64_t kTinySize = 3;
// Up to this many, inputs and outputs are tried one at a time.
constexpr int64_t kMaxSubsetElements = int64_t{1} << 16;
// A sweep ends where the next size would take this long, as it may when a function loops over it.
constexpr double kMaxSweptSeconds = 2;
// Several times what the checks cost on a subject whose work is linear.
constexpr double kHeavySecondsPerElement = 1e-6;
// Below this, a point's time says nothing of how it grows.
constexpr double kLeastSeconds = 0.01;
// For shrinking one failure, in units of CallCounts::work.
constexpr int64_t kShrinkWork = 400'000'000;

// Unlike the wall clock's, this hardly depends on what else the machine is doing.
double ThreadSeconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

// A narrow type with a wider twin would only repeat the twin's finite differences.
bool AtItsWidest(Point& point) { return point.exact() || point.wide() == nullptr; }

std::string LocationText(const Location& location) {
  std::string text = absl::StrJoin(location.sizes, " ", absl::PairFormatter("="));
  if (!text.empty()) text = " at " + text;
  return location.profile != nullptr ? absl::StrCat(text, " with ", location.profile->name) : text;
}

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

}  // namespace

CaseRunner::CaseRunner(PointFactory& points, KnownIssues& known, Plan plan)
    : points_(points), known_(known), plan_(std::move(plan)) {
  for (const CheckEntry* check : plan_.checks) records_.push_back({check});
}

std::vector<CaseRunner::Outcome> CaseRunner::Run(Point& declared) {
  const int64_t elements = declared.subject().signature().elements();
  Visit(declared, {points_.setting().sizes}, [](const CheckEntry&) { return true; });
  VisitProfiles(declared);
  VisitOddSize(elements);
  for (const NamedSize& size : plan_.free_sizes) Sweep(size, elements);

  std::vector<Outcome> outcomes;
  for (Record& record : records_) {
    if (record.finding.failed() && !record.known) ShrinkFailure(record);
    FillResult(*record.check, record.finding, record.location, record.counts);
    if (record.known) record.counts.set_verdict(v1::VERDICT_KNOWN_ISSUE);
    outcomes.push_back({std::move(record.counts), std::move(record.finding.tensors)});
  }
  return outcomes;
}

bool CaseRunner::Wanted(const Filter& filter) const {
  return std::ranges::any_of(
      records_, [&](const Record& record) { return !record.settled && filter(*record.check); });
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
  point.options() = {plan_.exhaustive, plan_.thorough, subsets, explain,
                     [&](const Finding& failure) { return IsKnown(check, failure, location); }};
  const absl::Cleanup restore = [&] {
    point.options() = {};
    // A tensor that outlives the point, as a global does, must not keep a step that was added to
    // it.
    for (const Input& input : point.subject().instance().inputs) {
      if (input.pinned) input.source->SetData(*input.value->Clone());
    }
  };
  try {
    return check.run(point);
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(absl::StrCat("backward raises: ", error.what()));
  } catch (const ForwardRaised& error) {
    return Finding::Inconclusive(
        absl::StrCat("forward raises, though it did not at first: ", error.what()));
  }
}

void CaseRunner::Visit(Point& point, const Location& location, const Filter& filter) {
  const bool declared = point.traits().probe == Probe::kDeclared;
  // Which inputs and outputs take part does not depend on the size, so one small point is enough.
  const bool subsets = !subsets_tried_ && location.profile == nullptr &&
                       point.subject().signature().elements() <= kMaxSubsetElements;
  subsets_tried_ |= subsets;
  for (Record& record : records_) {
    const CheckEntry& check = *record.check;
    if (record.settled || !filter(check)) continue;
    Announce(check, location);
    const absl::Time start = absl::Now();
    const CallCounts before = points_.counts();
    const bool wholly_known = known_.CoverWhole(check.kind);
    // A failure that has been found must not be lost to a timeout.
    const bool late =
        start > plan_.deadline && std::ranges::any_of(records_, &Finding::failed, &Record::finding);
    Finding finding = late ? Finding::Skip("no time was left after another check failed")
                           : RunCheck(check, point, location, subsets, !wholly_known);
    v1::CheckResult& counts = record.counts;
    counts.set_seconds(counts.seconds() + absl::ToDoubleSeconds(absl::Now() - start));
    counts.set_forward_calls(counts.forward_calls() + points_.counts().forward - before.forward);
    counts.set_backward_calls(counts.backward_calls() + points_.counts().backward -
                              before.backward);
    if (finding.verdict == v1::VERDICT_UNSPECIFIED) continue;
    counts.set_probes(counts.probes() + 1);
    if (!declared && !finding.failed()) {
      if (!finding.passed()) counts.set_unjudged_probes(counts.unjudged_probes() + 1);
      continue;
    }
    const bool known = finding.failed() && IsKnown(check, finding, location);
    if (known && record.known) continue;
    record.known = known;
    record.settled =
        known ? wholly_known : !finding.passed() && finding.verdict != v1::VERDICT_INCONCLUSIVE;
    record.finding = std::move(finding);
    record.location = location;
  }
}

void CaseRunner::Announce(const CheckEntry& check, const Location& location) const {
  if (plan_.announce)
    plan_.announce(absl::StrCat("the ", Name(check.kind), " check", LocationText(location)));
}

void CaseRunner::CountUnjudged(const Filter& filter) {
  for (Record& record : records_) {
    if (record.settled || !filter(*record.check)) continue;
    record.counts.set_probes(record.counts.probes() + 1);
    record.counts.set_unjudged_probes(record.counts.unjudged_probes() + 1);
  }
}

void CaseRunner::VisitProfiles(Point& declared) {
  const Filter filter = [&](const CheckEntry& check) {
    return check.reach == CheckEntry::kEverywhere ||
           (plan_.thorough && check.reach == CheckEntry::kSmallSizes && AtItsWidest(declared));
  };
  for (const Profile& profile : kProfiles) {
    if (!Wanted(filter)) return;
    if (absl::Now() > plan_.deadline) return CountUnjudged(filter);
    const Location location{points_.setting().sizes, &profile};
    try {
      if (plan_.announce) plan_.announce("forward" + LocationText(location));
      if (std::optional<Point> point = PointFactory::WithProfile(declared, profile))
        Visit(*point, location, filter);
    } catch (const ForwardRaised&) {
      CountUnjudged(filter);
    }
  }
}

std::optional<int64_t> CaseRunner::VisitSizes(const Sizes& sizes, bool odd) {
  const Filter everywhere = [](const CheckEntry& check) {
    return check.reach == CheckEntry::kEverywhere;
  };
  const Location location{sizes};
  try {
    if (absl::Now() > plan_.deadline) throw ForwardRaised("no time left");
    if (plan_.announce) plan_.announce("forward" + LocationText(location));
    const bool tiny = std::ranges::any_of(sizes, [&](const auto& size) {
      return size.second <= kTinySize && size.second != points_.setting().sizes.at(size.first);
    });
    Point point = points_.PointAt(sizes, Probe::kSize, tiny);
    const int64_t elements = point.subject().signature().elements();
    Visit(point, location, [&](const CheckEntry& check) {
      if (check.reach != CheckEntry::kSmallSizes) return odd || everywhere(check);
      return (odd || elements <= kMaxSmallElements) && AtItsWidest(point);
    });
    return elements;
  } catch (const Raised&) {
    CountUnjudged(everywhere);
    return std::nullopt;
  } catch (const OutOfMemory&) {
    // The checker chose this size, so it is no crash. Reporting it as too large ends the sweep.
    CountUnjudged(everywhere);
    return kMaxSweptElements + 1;
  }
}

void CaseRunner::VisitOddSize(int64_t declared_elements) {
  Sizes sizes = points_.setting().sizes;
  auto elements = static_cast<double>(declared_elements);
  for (const NamedSize& size : plan_.free_sizes) {
    const int64_t odd = std::clamp(kOddSize, size.least, size.most);
    const double grown =
        elements * static_cast<double>(odd) / static_cast<double>(std::max<int64_t>(size.value, 1));
    if (grown > kMaxSubsetElements && odd > size.value) continue;
    sizes[size.name] = odd;
    elements = grown;
  }
  if (sizes != points_.setting().sizes && Wanted([](const CheckEntry&) { return true; }))
    VisitSizes(sizes, true);
}

void CaseRunner::Sweep(const NamedSize& size, int64_t declared_elements) {
  Forecast elements(size.value, static_cast<double>(declared_elements));
  // A size may be squared inside the function, as attention's length is, and only time shows that.
  Forecast seconds(size.value, kLeastSeconds);
  for (const int64_t value : kSweptSizes) {
    if (value < size.least || value > size.most || value == size.value) continue;
    const bool heavy = seconds.At(value) > kHeavySecondsPerElement * elements.At(value);
    if (elements.At(value) > kMaxSweptElements ||
        (heavy && seconds.AtWorst(value) > kMaxSweptSeconds))
      return;
    const bool small = elements.At(value) <= 2 * kMaxSmallElements;
    if (!Wanted([&](const CheckEntry& check) {
          return check.reach == CheckEntry::kEverywhere ||
                 (small && check.reach == CheckEntry::kSmallSizes);
        })) {
      return;
    }
    Sizes sizes = points_.setting().sizes;
    sizes[size.name] = value;
    const double start = ThreadSeconds();
    const std::optional<int64_t> built = VisitSizes(sizes, false);
    if (!built) continue;
    elements.Observe(value, static_cast<double>(*built));
    seconds.Observe(value, std::max(kLeastSeconds, ThreadSeconds() - start));
  }
}

Finding CaseRunner::RunAt(const CheckEntry& check, const Location& location, bool explain) {
  Announce(check, location);
  try {
    Point base = points_.PointAt(location.sizes, Probe::kSize);
    std::optional<Point> profiled;
    if (location.profile != nullptr) profiled = PointFactory::WithProfile(base, *location.profile);
    if (location.profile != nullptr && !profiled) return {};
    const bool subsets = !profiled && base.subject().signature().elements() <= kMaxSubsetElements;
    Finding finding = RunCheck(check, profiled ? *profiled : base, location, subsets, explain);
    // Shrinking must not turn a new failure into a known one.
    return finding.failed() && IsKnown(check, finding, location) ? Finding() : finding;
  } catch (const Raised&) {
    return {};
  }
}

void CaseRunner::ShrinkFailure(Record& record) {
  const int64_t budget = points_.counts().work + kShrinkWork;
  const Shrunk shrunk = Shrink(
      record.location.sizes, plan_.free_sizes, [&](const Sizes& sizes) -> std::optional<bool> {
        if (points_.counts().work > budget || absl::Now() > plan_.deadline) return std::nullopt;
        const Finding finding = RunAt(*record.check, {sizes, record.location.profile}, false);
        return finding.failed() || finding.passed() ? std::optional(finding.failed())
                                                    : std::nullopt;
      });
  if (shrunk.sizes != record.location.sizes) {
    Finding smaller = RunAt(*record.check, {shrunk.sizes, record.location.profile}, true);
    // A race need not show twice.
    if (!smaller.failed()) return;
    record.finding = std::move(smaller);
    record.location.sizes = shrunk.sizes;
  }
  // With a profile, a smaller size has other values, and may pass by chance.
  if (shrunk.passing.empty() || record.location.profile != nullptr) return;
  absl::StrAppend(&record.finding.message, "\n", absl::StrJoin(shrunk.passing, " passes; "),
                  " passes.");
}

}  // namespace gradgate
