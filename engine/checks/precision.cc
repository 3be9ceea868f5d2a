// precision: outputs and gradients in a narrow type are those of a wider run at the same values, to
// within what rounding does to a sound implementation.
#include <algorithm>

#include "engine/checks/checks.h"
#include "engine/checks/rounding.h"

namespace gradgate {
namespace {

constexpr int64_t kLongSum = 64;

// Whether, in a 16-bit type, a backward that is not PyTorch's sums many outputs into one element.
bool HasOwnLongSum(const Evaluator& subject) {
  return numeric::CoarsestEpsilon(subject.inputs()) > numeric::kFloat32Epsilon &&
         std::ranges::count(subject.summed_by_pytorch(), true) == 0 &&
         std::ranges::any_of(subject.inputs(), [&](const numeric::Block& block) {
           return block.size() * kLongSum <= TotalSize(subject.outputs());
         });
}

}  // namespace

Finding CheckPrecision(Point& point) {
  if (point.exact()) return Finding::Skip("float64 is the yardstick");
  if (point.context().tiny) return {};
  const std::optional<Against> wider = WiderThan(point);
  if (!wider) return Finding::Skip("the subject takes no wider dtype, and no reference matches it");
  using Part = Comparison::Part;
  if (!point.subject().carries_gradient())
    return HoldAgainst(point, *wider, std::nullopt, {Part::kOutputs});
  constexpr auto kReverse = numeric::Direction::kReverse;
  Finding finding = HoldAgainst(point, *wider, kReverse, {Part::kOutputs, Part::kDerivatives});
  if (!finding.passed() || !HasOwnLongSum(point.subject())) return finding;
  // A 16-bit sum of terms of either sign only drifts. One of positive terms stalls.
  Finding stalled = HoldAgainst(point, *wider, kReverse, {Part::kDerivatives}, /*one_sign=*/true);
  if (!stalled.failed()) return finding;
  stalled.message += "\nThis happens when the upstream gradient is positive throughout.";
  return stalled;
}

}  // namespace gradgate
