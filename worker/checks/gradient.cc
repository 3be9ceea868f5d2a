// gradient: backward gives the derivative of forward; also when only some inputs require grad, and
// when only some outputs are used.
#include "absl/strings/str_cat.h"
#include "worker/checks/checks.h"
#include "worker/checks/derivatives.h"
#include "worker/checks/flat.h"
#include "worker/checks/rounding.h"
#include "worker/subjects/errors.h"

namespace gradgate {
namespace {

using numeric::Direction;
using numeric::Vector;

constexpr uint64_t kPurpose = 300;
constexpr size_t kMaxSubsets = 4;

const Derivative& Gradient() {
  static const Derivative kGradient{Direction::kReverse, "gradient", "backward"};
  return kGradient;
}

// The first few and the last of `count`.
std::vector<size_t> Some(size_t count) {
  std::vector<size_t> chosen;
  for (size_t i = 0; count > 1 && i < count; ++i) {
    if (i + 1 < kMaxSubsets || i + 1 == count) chosen.push_back(i);
  }
  return chosen;
}

// Whether two gradients agree so closely that nothing more need be asked.
bool Close(const Vector& a, const Vector& b, int64_t b_offset, double epsilon) {
  const Vector difference = Vector::Generate(a.size(), [&](int64_t i) {
    return a[i] == b[b_offset + i] || (std::isnan(a[i]) && std::isnan(b[b_offset + i]))
               ? 0
               : a[i] - b[b_offset + i];
  });
  const numeric::Magnitude gap = Measure(difference, difference.all());
  return gap.non_finite == 0 && gap.largest <= 64 * epsilon * Measure(a, a.all()).rms;
}

Finding With(Finding finding, const std::string& condition) {
  if (!finding.failed()) return Finding::Pass();
  absl::StrAppend(&finding.message, "\nThis happens when ", condition, ".");
  return finding;
}

Finding CheckOneInput(Point& point, size_t block, const Vector& v, const Vector& whole) {
  Evaluator& subject = point.subject();
  std::vector<Input> inputs = subject.instance().inputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].differentiable = i == subject.varied()[block];
  Evaluator::Options options = subject.options();
  options.like = &subject;
  try {
    Point alone = point.Derive(inputs, std::identity(), options);
    const Vector gradient = alone.subject().Vjp(alone.subject().x(), v);
    if (Close(gradient, whole, subject.inputs()[block].begin, subject.SiteFor({}).epsilon()))
      return {};
    return CheckDerivative(alone, Gradient());
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(absl::StrCat("backward raises: ", error.what()));
  } catch (const ForwardRaised&) {
    // A function may insist on an input that it differentiates by itself.
    return {};
  }
}

Finding CheckOneOutput(Point& point, size_t block, const Vector& v) {
  Evaluator& subject = point.subject();
  const size_t output = subject.tracked()[block];
  try {
    const Vector only = v.Only(subject.outputs()[block]);
    Tensors with_zeros = subject.Cotangents(v);
    for (size_t k = 0; k < with_zeros.size(); ++k) {
      if (k != output && with_zeros[k].defined()) with_zeros[k].zero_();
    }
    const Vector expected =
        Flatten(subject.Backward(subject.Forward(subject.Values(subject.x())), with_zeros),
                subject.inputs());
    if (Close(subject.Vjp(subject.x(), only), expected, 0, subject.SiteFor({}).epsilon()))
      return {};
    const auto select = [output](const Function& function) -> Function {
      return [=](const Tensors& arguments) { return Tensors{function(arguments).at(output)}; };
    };
    Point alone = point.Derive(subject.instance().inputs, select, subject.options());
    return CheckDerivative(alone, Gradient());
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(absl::StrCat("backward raises: ", error.what()));
  }
}

Finding CheckSubsets(Point& point) {
  Evaluator& subject = point.subject();
  const std::vector<size_t> inputs = Some(subject.varied().size());
  numeric::Random random = point.RandomFor(kPurpose);
  const Vector v = Comparison::SampleAt(point, Direction::kReverse, random).w;
  const Vector whole = inputs.empty() ? Vector() : subject.Vjp(subject.x(), v);
  for (const size_t block : inputs) {
    Finding finding = With(CheckOneInput(point, block, v, whole),
                           absl::StrCat("only `", subject.inputs()[block].name, "` requires grad"));
    if (finding.failed()) return finding;
  }
  for (const size_t block : Some(subject.tracked().size())) {
    Finding finding = With(CheckOneOutput(point, block, v),
                           absl::StrCat("only ", subject.outputs()[block].name, " is used"));
    if (finding.failed()) return finding;
  }
  return {};
}

Finding CheckSurrogate(Point& point) {
  Evaluator* reference = point.best_reference();
  if (reference == nullptr) {
    return Finding::Skip(
        "the gradient is declared not to be the derivative, and there is no reference");
  }
  return HoldAgainst(point, {reference, "in the reference"}, Direction::kReverse,
                     {Comparison::Part::kDerivatives});
}

}  // namespace

Finding CheckGradient(Point& point) {
  if (point.subject().instance().surrogate_gradient) return CheckSurrogate(point);
  Finding finding = CheckDerivative(point, Gradient());
  if (!finding.passed() || !point.context().subsets || point.subject().instance().compiled) {
    return finding;
  }
  return Combine(finding, CheckSubsets(point));
}

}  // namespace gradgate
