#include "engine/checks/shared/ground_truth.h"

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "engine/boundary/dtypes.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

constexpr uint64_t kPurpose = 100;
constexpr int kConfirmations = 2;

std::string InType(const Evaluator& evaluator) {
  return absl::StrCat("in ", Name(ToProto(evaluator.signature().narrowest_input())));
}

}  // namespace

std::optional<GroundTruth> MostExact(Point& point) {
  if (Evaluator* wide = point.wide())
    return GroundTruth{wide, InType(*wide) + (point.widened_inside() ? " throughout" : "")};
  try {
    Evaluator* reference = point.best_reference();
    if (reference == nullptr ||
        (point.subject().facts().random && !SameDraws(point.subject(), *reference))) {
      return std::nullopt;
    }
    return GroundTruth{reference, "in the reference"};
  } catch (const ForwardRaised&) {
    // The forward check reports a reference that fails.
    return std::nullopt;
  }
}

Finding CompareWithTruth(Point& point, const GroundTruth& truth,
                         std::optional<numeric::Direction> direction,
                         const std::vector<Comparison::Part>& parts, bool one_sign) {
  numeric::Random random = point.RandomFor(kPurpose);
  const std::string ours = point.exact() ? "here" : InType(point.subject());
  const auto compare = [&](Comparison::Sample sample, bool measure) {
    for (int64_t j = 0; one_sign && j < sample.w.size(); ++j) sample.w[j] = std::abs(sample.w[j]);
    Comparison comparison(point, *truth.evaluator, std::move(sample), random.Next());
    const numeric::Vector observed = comparison.Observe();
    Finding finding;
    for (const Comparison::Part part : parts) {
      finding = Combine(finding, comparison.Compare(observed, part, ours, truth.name));
      if (finding.failed()) break;
      if (finding.passed() && measure)
        finding = Combine(finding, comparison.Resolve(observed, part, ours, truth.name));
    }
    return finding;
  };

  const bool declared = point.traits().probe == Probe::kDeclared && !one_sign;
  Finding first = compare(Comparison::SampleAt(point, direction, random), declared && direction);
  const bool may_be_chance =
      first.failed() ? (!point.exact() || point.widened_inside()) &&
                           std::isfinite(first.mismatch.value_or(v1::Mismatch()).actual())
                     : first.verdict == v1::VERDICT_INCONCLUSIVE && declared;
  if (!may_be_chance) return first;
  for (int again = 0; again < kConfirmations; ++again) {
    Finding nearby =
        compare(Comparison::SampleNear(point, direction, random), declared && direction);
    if (nearby.passed()) return nearby;
  }
  return first;
}

}  // namespace gradgate
