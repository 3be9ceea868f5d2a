#include "engine/checks/examination.h"

#include <algorithm>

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
constexpr int64_t kMaxSmallElements = int64_t{1} << 13;
constexpr int64_t kTinySize = 3;
constexpr int64_t kMaxSubsetElements = int64_t{1} << 16;
// A sweep ends where the next size would take this long, as it may when a function loops over it.
constexpr double kMaxSweptSeconds = 2;
// Several times what the checks cost on a subject whose work is linear.
constexpr double kHeavySecondsPerElement = 1e-6;
// Below this, a point's time says nothing of how it grows.
constexpr double kLeastSeconds = 0.01;
// For shrinking one failure, in the ledger's units.
constexpr int64_t kShrinkWork = 400'000'000;

// Unlike the wall clock's, this hardly depends on what else the machine is doing.
double ThreadSeconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

// A narrow type with a wider twin would only repeat the twin's finite differences.
bool AtItsWidest(Point& point) { return point.exact() || point.wide() == nullptr; }

std::string PlaceText(const Place& place) {
  std::string text = absl::StrJoin(place.sizes, " ", absl::PairFormatter("="));
  if (!text.empty()) text = " at " + text;
  return place.profile != nullptr ? absl::StrCat(text, " with ", place.profile->name) : text;
}

}  // namespace

Examination::Examination(Stage& stage, Plan plan) : stage_(stage), plan_(std::move(plan)) {
  for (const CheckEntry* check : plan_.checks) records_.push_back({check});
}

std::vector<Examination::Outcome> Examination::Run(Point& declared) {
  const int64_t elements = declared.subject().elements();
  Visit(declared, {stage_.setting().sizes}, [](const CheckEntry&) { return true; });
  VisitProfiles(declared);
  VisitOddSize(elements);
  for (const NamedSize& size : plan_.free_sizes) Sweep(size, elements);

  std::vector<Outcome> outcomes;
  for (Record& record : records_) {
    Finding& finding = record.finding;
    v1::CheckResult& result = record.counts;
    if (finding.failed()) {
      if (!plan_.known.contains(record.check->kind)) ShrinkFailure(record);
      result.mutable_sizes()->insert(record.place.sizes.begin(), record.place.sizes.end());
      if (record.place.profile != nullptr) {
        result.set_profile(record.place.profile->name);
        absl::StrAppend(&finding.message, "\nFound with ", result.profile(),
                        "; the declared values pass.");
      }
    }
    result.set_kind(record.check->kind);
    result.set_verdict(finding.verdict);
    result.set_message(Tail(finding.message));
    result.set_resolution(finding.resolution);
    result.set_error(finding.error);
    if (finding.mismatch) *result.mutable_mismatch() = *finding.mismatch;
    outcomes.push_back({std::move(result), std::move(finding.tensors)});
  }
  return outcomes;
}

bool Examination::Wanted(const Filter& filter) const {
  return std::ranges::any_of(
      records_, [&](const Record& record) { return record.open() && filter(*record.check); });
}

void Examination::Visit(Point& point, const Place& place, const Filter& filter) {
  const bool declared = place.probe == Probe::kDeclared;
  // Which inputs and outputs take part is a matter of logic, not of size, so one small point will
  // do.
  point.context().subsets = !subsets_tried_ && place.probe != Probe::kProfile &&
                            point.subject().elements() <= kMaxSubsetElements;
  subsets_tried_ |= point.context().subsets;
  point.context().thorough = plan_.thorough;
  for (Record& record : records_) {
    if (!record.open() || !filter(*record.check)) continue;
    if (plan_.announce)
      plan_.announce(absl::StrCat("the ", Name(record.check->kind), " check", PlaceText(place)));
    const absl::Time start = absl::Now();
    const Ledger before = stage_.ledger();
    point.context().explain = !plan_.known.contains(record.check->kind);
    // A failure in hand must not be lost to a timeout.
    const bool late =
        start > plan_.deadline && std::ranges::any_of(records_, &Finding::failed, &Record::finding);
    Finding finding = late ? Finding::Skip("no time was left after another check failed")
                           : Stage::Run(*record.check, point);
    v1::CheckResult& counts = record.counts;
    counts.set_seconds(counts.seconds() + absl::ToDoubleSeconds(absl::Now() - start));
    counts.set_forward_calls(counts.forward_calls() + stage_.ledger().forward - before.forward);
    counts.set_backward_calls(counts.backward_calls() + stage_.ledger().backward - before.backward);
    if (finding.verdict == v1::VERDICT_UNSPECIFIED) continue;
    counts.set_probes(counts.probes() + 1);
    if (declared || finding.failed()) {
      record.finding = std::move(finding);
      record.place = place;
    } else if (!finding.passed()) {
      counts.set_unjudged_probes(counts.unjudged_probes() + 1);
    }
  }
}

void Examination::CountUnjudged(const Filter& filter) {
  for (Record& record : records_) {
    if (!record.open() || !filter(*record.check)) continue;
    record.counts.set_probes(record.counts.probes() + 1);
    record.counts.set_unjudged_probes(record.counts.unjudged_probes() + 1);
  }
}

void Examination::VisitProfiles(Point& declared) {
  const Filter filter = [&](const CheckEntry& check) {
    return check.reach == CheckEntry::kEverywhere ||
           (plan_.thorough && check.reach == CheckEntry::kSmallSizes && AtItsWidest(declared));
  };
  for (const Profile& profile : kProfiles) {
    if (!Wanted(filter)) return;
    if (absl::Now() > plan_.deadline) return CountUnjudged(filter);
    const Place place{stage_.setting().sizes, &profile, Probe::kProfile};
    try {
      if (plan_.announce) plan_.announce("forward" + PlaceText(place));
      if (std::optional<Point> point = Stage::WithProfile(declared, profile))
        Visit(*point, place, filter);
    } catch (const ForwardRaised&) {
      CountUnjudged(filter);
    }
  }
}

std::optional<int64_t> Examination::VisitSizes(const Sizes& sizes, bool odd) {
  const Filter everywhere = [](const CheckEntry& check) {
    return check.reach == CheckEntry::kEverywhere;
  };
  const Place place{sizes, nullptr, Probe::kSize};
  try {
    if (absl::Now() > plan_.deadline) throw ForwardRaised("no time left");
    if (plan_.announce) plan_.announce("forward" + PlaceText(place));
    Point point = stage_.PointAt(sizes, Probe::kSize);
    const int64_t elements = point.subject().elements();
    point.context().tiny = std::ranges::any_of(sizes, [&](const auto& size) {
      return size.second <= kTinySize && size.second != stage_.setting().sizes.at(size.first);
    });
    Visit(point, place, [&](const CheckEntry& check) {
      if (check.reach != CheckEntry::kSmallSizes) return odd || everywhere(check);
      return (odd || elements <= kMaxSmallElements) && AtItsWidest(point);
    });
    return elements;
  } catch (const Raised&) {
    CountUnjudged(everywhere);
    return std::nullopt;
  } catch (const OutOfMemory&) {
    // The size was the checker's idea. Reporting it as too large ends the sweep.
    CountUnjudged(everywhere);
    return kMaxSweptElements + 1;
  }
}

void Examination::VisitOddSize(int64_t declared_elements) {
  Sizes sizes = stage_.setting().sizes;
  auto elements = static_cast<double>(declared_elements);
  for (const NamedSize& size : plan_.free_sizes) {
    const int64_t odd = std::clamp(kOddSize, size.least, size.most);
    const double grown =
        elements * static_cast<double>(odd) / static_cast<double>(std::max<int64_t>(size.value, 1));
    if (grown > kMaxSubsetElements && odd > size.value) continue;
    sizes[size.name] = odd;
    elements = grown;
  }
  if (sizes != stage_.setting().sizes && Wanted([](const CheckEntry&) { return true; }))
    VisitSizes(sizes, true);
}

void Examination::Sweep(const NamedSize& size, int64_t declared_elements) {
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
    Sizes sizes = stage_.setting().sizes;
    sizes[size.name] = value;
    const double start = ThreadSeconds();
    const std::optional<int64_t> built = VisitSizes(sizes, false);
    if (!built) continue;
    elements.Observe(value, static_cast<double>(*built));
    seconds.Observe(value, std::max(kLeastSeconds, ThreadSeconds() - start));
  }
}

Finding Examination::RunAt(const CheckEntry& check, const Place& place, bool explain) {
  if (plan_.announce)
    plan_.announce(absl::StrCat("the ", Name(check.kind), " check", PlaceText(place)));
  try {
    Point point = stage_.PointAt(place.sizes, Probe::kSize);
    point.context().explain = explain;
    point.context().thorough = plan_.thorough;
    point.context().subsets = point.subject().elements() <= kMaxSubsetElements;
    if (place.profile == nullptr) return Stage::Run(check, point);
    std::optional<Point> profiled = Stage::WithProfile(point, *place.profile);
    return profiled ? Stage::Run(check, *profiled) : Finding();
  } catch (const Raised&) {
    return {};
  }
}

void Examination::ShrinkFailure(Record& record) {
  const int64_t budget = stage_.ledger().work + kShrinkWork;
  const Shrunk shrunk =
      Shrink(record.place.sizes, plan_.free_sizes, [&](const Sizes& sizes) -> std::optional<bool> {
        if (stage_.ledger().work > budget || absl::Now() > plan_.deadline) return std::nullopt;
        const Finding finding = RunAt(*record.check, {sizes, record.place.profile}, false);
        return finding.failed() || finding.passed() ? std::optional(finding.failed())
                                                    : std::nullopt;
      });
  if (shrunk.sizes != record.place.sizes) {
    Finding smaller = RunAt(*record.check, {shrunk.sizes, record.place.profile}, true);
    // A race need not show twice.
    if (!smaller.failed()) return;
    record.finding = std::move(smaller);
    record.place.sizes = shrunk.sizes;
  }
  // With a profile, a smaller size has other values, and may pass by chance.
  if (shrunk.passing.empty() || record.place.profile != nullptr) return;
  absl::StrAppend(&record.finding.message, "\n", absl::StrJoin(shrunk.passing, " passes; "),
                  " passes.");
}

}  // namespace gradgate
