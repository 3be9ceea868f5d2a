// gradient: backward gives the derivative of forward; also when only some inputs require grad, and
// when only some outputs are used.
#include "absl/strings/str_cat.h"
#include "engine/checks/checks.h"
#include "engine/checks/derivatives.h"
#include "engine/checks/flat.h"
#include "engine/checks/graph.h"
#include "engine/checks/rounding.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

using numeric::Direction;
using numeric::Vector;

constexpr uint64_t kPurpose = 300;
constexpr size_t kMaxSubsets = 4;
constexpr size_t kMaxCustomInputs = 32;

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

// Some of the inputs, and all that a custom Function gives their gradient: its backward has a
// condition written for each of them.
std::vector<size_t> InputsToTry(const Evaluator::Call& call) {
  std::vector<size_t> chosen = Some(call.leaves.size());
  if (call.leaves.size() <= kMaxSubsets) return chosen;
  const std::vector<bool> native = SummedByPyTorch(call.outputs, call.leaves);
  for (size_t i = 0; i < native.size() && chosen.size() < kMaxCustomInputs; ++i) {
    if (!native[i] && std::ranges::count(chosen, i) == 0) chosen.push_back(i);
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

// The screens below cost a call or two. What they do not clear is put to finite differences, which
// also report any error that they met.
bool InputAloneAgrees(Evaluator& subject, size_t block, const Vector& v, const Vector& whole) {
  try {
    Evaluator::Call call = subject.Prepare(subject.Values(subject.x()), block);
    subject.Complete(call);
    numeric::Blocks alone;
    Append(alone, "", call.leaves[0]);
    return Close(Flatten(subject.Backward(call, subject.Cotangents(v)), alone), whole,
                 subject.inputs()[block].begin, subject.SiteFor({}).epsilon());
  } catch (const Raised&) {
    return false;
  }
}

// Sets `whole` to the gradient, and says whether the outputs' own gradients add up to it.
bool OutputsAloneAgree(Evaluator& subject, const Evaluator::Call& call, const Vector& v,
                       Vector& whole) {
  const std::vector<size_t> chosen = Some(subject.tracked().size());
  Tensors rest = subject.Cotangents(v);
  const auto pull_back = [&](const Tensors& cotangents) {
    return Flatten(
        subject.Backward(call, cotangents, chosen.empty() ? Graph::kFree : Graph::kRetain),
        subject.inputs());
  };
  whole = pull_back(rest);
  if (chosen.empty()) return true;
  try {
    std::vector<Vector> parts;
    for (const size_t block : chosen) {
      Tensors only(rest.size());
      std::swap(only[subject.tracked()[block]], rest[subject.tracked()[block]]);
      parts.push_back(pull_back(only));
    }
    if (chosen.size() < subject.tracked().size()) parts.push_back(pull_back(rest));
    const Vector sum = Vector::Generate(whole.size(), [&](int64_t i) {
      double total = 0;
      for (const Vector& part : parts) total += part[i];
      return total;
    });
    return Close(sum, whole, 0, subject.SiteFor({}).epsilon());
  } catch (const Raised&) {
    return false;
  }
}

Finding CheckDerived(const std::function<Point()>& derive) {
  try {
    Point alone = derive();
    return CheckDerivative(alone, Gradient());
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(absl::StrCat("backward raises: ", error.what()));
  } catch (const ForwardRaised&) {
    // A function may insist on an input that it differentiates by itself.
    return {};
  }
}

Finding CheckOneInput(Point& point, size_t block) {
  Evaluator& subject = point.subject();
  std::vector<Input> inputs = subject.instance().inputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].differentiable = i == subject.varied()[block];
  Evaluator::Options options = subject.options();
  options.like = &subject;
  return With(CheckDerived([&] { return point.Derive(inputs, std::identity(), options); }),
              absl::StrCat("only `", subject.inputs()[block].name, "` requires grad"));
}

Finding CheckOneOutput(Point& point, size_t block) {
  Evaluator& subject = point.subject();
  const auto select = [output = subject.tracked()[block]](const Function& function) -> Function {
    return [=](const Tensors& arguments) { return Tensors{function(arguments).at(output)}; };
  };
  return With(CheckDerived([&] {
                return point.Derive(subject.instance().inputs, select, subject.options());
              }),
              absl::StrCat("only ", subject.outputs()[block].name, " is used"));
}

Finding CheckSubsets(Point& point) {
  Evaluator& subject = point.subject();
  if (subject.varied().size() < 2 && subject.tracked().size() < 2) return {};
  numeric::Random random = point.RandomFor(kPurpose);
  const Vector v = Comparison::SampleAt(point, Direction::kReverse, random).w;
  Vector whole;
  Evaluator::Call call = subject.Forward(subject.Values(subject.x()));
  const std::vector<size_t> inputs = InputsToTry(call);
  const bool outputs_agree = OutputsAloneAgree(subject, std::exchange(call, {}), v, whole);
  for (const size_t block : inputs) {
    if (InputAloneAgrees(subject, block, v, whole)) continue;
    if (Finding finding = CheckOneInput(point, block); finding.failed()) return finding;
  }
  for (const size_t block : Some(outputs_agree ? 0 : subject.tracked().size())) {
    if (Finding finding = CheckOneOutput(point, block); finding.failed()) return finding;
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
