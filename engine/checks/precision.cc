// precision: outputs and gradients in a narrow type are those of a wider run at the same values, to
// within what rounding does to a correct implementation.
#include <algorithm>

#include "engine/checks/checks.h"
#include "engine/checks/shared/ground_truth.h"

namespace gradgate {
namespace {

constexpr int64_t kLongSum = 64;

// Whether, in a 16-bit type, a backward that is not PyTorch's sums many outputs into one element.
bool HasOwnLongSum(const Evaluator& subject) {
  return numeric::CoarsestEpsilon(subject.inputs()) > numeric::kFloat32Epsilon &&
         std::ranges::count(subject.facts().summed_by_pytorch, true) == 0 &&
         std::ranges::any_of(subject.inputs(), [&](const numeric::Block& block) {
           return block.size() * kLongSum <= TotalSize(subject.outputs());
         });
}

}  // namespace

Finding CheckPrecision(Point& point) {
  if (point.exact()) return Finding::Skip("there is no wider dtype than float64");
  const std::optional<GroundTruth> wider = MostExact(point);
  if (!wider) return Finding::Skip("the subject takes no wider dtype, and no reference matches it");
  using Part = Comparison::Part;
  if (!point.subject().facts().carries_gradient)
    return CompareWithTruth(point, *wider, std::nullopt, {Part::kOutputs});
  constexpr auto kReverse = numeric::Direction::kReverse;
  Finding finding = CompareWithTruth(point, *wider, kReverse, {Part::kOutputs, Part::kDerivatives});
  if (!finding.passed() || !HasOwnLongSum(point.subject())) return finding;
  // A 16-bit sum of positive terms stops growing, which is easier to see than its error on terms
  // of either sign.
  Finding stalled =
      CompareWithTruth(point, *wider, kReverse, {Part::kDerivatives}, /*one_sign=*/true);
  if (!stalled.failed()) return finding;
  stalled.message += "\nThis happens when the upstream gradient is positive throughout.";
  return stalled;
}

}  // namespace gradgate
