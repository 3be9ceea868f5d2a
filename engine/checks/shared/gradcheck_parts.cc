#include "engine/checks/shared/gradcheck_parts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/boundary/errors.h"
#include "engine/checks/shared/comparison.h"
#include "engine/checks/shared/derivatives.h"

namespace gradgate {
namespace {

using numeric::Direction;
using numeric::Vector;

constexpr uint64_t kPurpose = 1100;
// How many outputs, or inputs, are left undefined one at a time.
constexpr size_t kMaxUndefined = 16;
// Summing in another order moves a gradient by less than this many roundings of the largest.
constexpr double kReorderingInEpsilons = 64;
// How many rows of the Jacobian are compared with a given tolerance.
constexpr int64_t kMaxRows = 256;

// With the gradient of one block of y undefined, or of all.
Vector GradientWithout(Evaluator& subject, const Vector& v, std::optional<size_t> block) {
  Call call = subject.Forward(subject.x());
  const std::vector<size_t>& tracked = subject.signature().tracked();
  for (size_t b = 0; b < tracked.size(); ++b) {
    ArrayPtr& output = call.outputs[tracked[b]];
    if (block.value_or(b) == b) output = subject.framework().DropGradient(output);
  }
  return subject.signature().FlattenX(
      subject.caller().PullBack(call, subject.signature().Cotangents(v)));
}

}  // namespace

Finding CheckUndefinedGradients(Point& point) {
  Evaluator& subject = point.subject();
  if (!subject.facts().carries_gradient) return {};
  const Vector v(subject.y().size(), 1);
  try {
    const Vector gradient = GradientWithout(subject, v, std::nullopt);
    // Zero times an infinite slope is NaN.
    const auto wrong = std::ranges::find_if(gradient, [](double element) { return element != 0; });
    if (wrong != gradient.end()) {
      const int64_t position = wrong - gradient.begin();
      return Finding::Fail(
          absl::StrFormat("gradient of %s is %g, though every upstream gradient is undefined "
                          "(check_undefined_grad)",
                          ElementText(BlockAt(subject.inputs(), position), position), *wrong));
    }
    const size_t count = subject.outputs().size();
    for (size_t b = 0; count > 1 && b < std::min(count, kMaxUndefined); ++b)
      GradientWithout(subject, v, b);
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(absl::StrCat(
        "backward raises when an upstream gradient is undefined (check_undefined_grad): ",
        error.what()));
  }
  return {};
}

Finding CheckUndefinedTangents(Point& point) {
  Evaluator& subject = point.subject();
  const std::vector<Input> all = InputsForForwardMode(subject.instance().inputs);
  if (std::ranges::count_if(all, &Input::differentiable) < 2) return {};
  for (size_t i = 0, tried = 0; i < all.size() && tried < kMaxUndefined; ++i) {
    if (!all[i].differentiable) continue;
    ++tried;
    std::vector<Input> inputs = all;
    inputs[i].differentiable = false;
    Evaluator::Options options = subject.options();
    options.outputs.like = &subject.signature();
    Finding finding =
        CheckIfImplemented(point, {Direction::kForward, "tangent", "forward mode"},
                           [&] { return point.Derive(inputs, std::identity(), options); });
    if (!finding.failed()) continue;
    absl::StrAppend(&finding.message, "\nThis happens when `", all[i].name,
                    "` has no tangent (check_undefined_grad).");
    return finding;
  }
  return {};
}

Finding CheckRepeatable(Point& point) {
  Evaluator& subject = point.subject();
  if (!subject.facts().carries_gradient || subject.y().size() == 0) return {};
  const Call call = subject.Forward(subject.x());
  double largest = 0;
  const auto spread = [&](const Vector& v) {
    const auto gradient = [&] {
      return subject.signature().FlattenX(
          subject.caller().PullBack(call, subject.signature().Cotangents(v), Backward::kRetain));
    };
    const Vector first = gradient(), second = gradient();
    largest = Measure(first, first.all()).largest;
    const Vector gap =
        Vector::Generate(first.size(), [&](int64_t i) { return first[i] - second[i]; });
    return Measure(gap, gap.all()).largest;
  };
  numeric::Random random = point.RandomFor(kPurpose);
  const std::optional<double> given = point.options().repeat_tolerance;
  try {
    double gap = spread(Comparison::SampleAt(point, Direction::kReverse, random).w);
    const double allowed =
        given.value_or(kReorderingInEpsilons * subject.SiteFor({}).epsilon() * largest);
    const int64_t rows = subject.y().size();
    // The tolerance is for one entry of the Jacobian, and each element here sums one of every row.
    if (given && gap > allowed && gap <= allowed * static_cast<double>(rows)) {
      gap = 0;
      const Vector ones(rows, 1);
      for (int64_t j = 0; j < rows; j += rows / kMaxRows + 1)
        gap = std::max(gap, spread(ones.Only({j, j + 1})));
    }
    if (gap <= allowed) return {};
    return Finding::Fail(absl::StrFormat(
        "two backward passes through one graph differ by %.2g, and nondet_tol allows %.2g", gap,
        allowed));
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(
        absl::StrCat("a second backward through one graph raises: ", error.what()));
  }
}

}  // namespace gradgate
