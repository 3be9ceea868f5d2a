// gradient: backward gives the derivative of forward; also when only some inputs require grad, and
// when only some outputs are used.
#include "absl/strings/str_cat.h"
#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/derivatives.h"
#include "engine/checks/shared/gradcheck_parts.h"
#include "engine/checks/shared/ground_truth.h"
#include "engine/evaluation/flat.h"

namespace gradgate {
namespace {

using numeric::Direction;
using numeric::Vector;

constexpr uint64_t kPurpose = 300;
// Two gradients that are within this many roundings of each other agree.
constexpr double kCloseRoundings = 64;
// How many inputs, and outputs, are tried alone; and how many of a custom Function's inputs.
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
std::vector<size_t> InputsToTry(const Evaluator& subject) {
  const std::vector<bool>& native = subject.facts().summed_by_pytorch;
  std::vector<size_t> chosen = Some(native.size());
  if (native.size() <= kMaxSubsets) return chosen;

  for (size_t i = 0; i < native.size() && chosen.size() < kMaxCustomInputs; ++i) {
    if (!native[i] && std::ranges::count(chosen, i) == 0) chosen.push_back(i);
  }
  return chosen;
}

// Whether two gradients agree so closely that finite differences are not needed.
bool Close(const Vector& a, const Vector& b, int64_t b_offset, double epsilon) {
  const Vector difference = Vector::Generate(a.size(), [&](int64_t i) {
    return a[i] == b[b_offset + i] || (std::isnan(a[i]) && std::isnan(b[b_offset + i]))
               ? 0
               : a[i] - b[b_offset + i];
  });
  const numeric::Magnitude gap = Measure(difference, difference.all());
  return gap.non_finite == 0 && gap.largest <= kCloseRoundings * epsilon * Measure(a, a.all()).rms;
}

Finding With(Finding finding, const std::string& condition) {
  if (!finding.failed()) return Finding::Pass();
  absl::StrAppend(&finding.message, "\nThis happens when ", condition, ".");
  return finding;
}

// The next two tests cost a call or two. If one returns false, finite differences decide, and also
// report any error that it met.
bool InputAloneAgrees(Evaluator& subject, size_t block, const Vector& v, const Vector& whole) {
  try {
    Call call = subject.caller().Prepare(subject.signature().Values(subject.x()), block);
    subject.caller().Complete(call);
    numeric::Blocks alone;
    Append(alone, "", *call.leaves[0]);
    return Close(Flatten(subject.framework(),
                         subject.caller().PullBack(call, subject.signature().Cotangents(v)), alone),
                 whole, subject.inputs()[block].begin, subject.SiteFor({}).epsilon());
  } catch (const Raised&) {
    return false;
  }
}

// Sets `whole` to the gradient, and says whether the outputs' own gradients add up to it.
bool OutputsAloneAgree(Evaluator& subject, const Call& call, const Vector& v, Vector& whole) {
  const std::vector<size_t> chosen = Some(subject.signature().tracked().size());
  Arrays rest = subject.signature().Cotangents(v);
  const auto pull_back = [&](const Arrays& cotangents) {
    return subject.signature().FlattenX(subject.caller().PullBack(
        call, cotangents, chosen.empty() ? Backward::kFree : Backward::kRetain));
  };
  whole = pull_back(rest);
  if (chosen.empty()) return true;
  try {
    std::vector<Vector> parts;
    for (const size_t block : chosen) {
      Arrays only(rest.size());
      std::swap(only[subject.signature().tracked()[block]],
                rest[subject.signature().tracked()[block]]);
      parts.push_back(pull_back(only));
    }
    if (chosen.size() < subject.signature().tracked().size()) parts.push_back(pull_back(rest));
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
  } catch (const ForwardRaised& error) {
    if (error.cause() != Cause::kAccident) return {};
    return Finding::Fail(absl::StrCat("forward raises: ", error.what()));
  }
}

Finding CheckOneInput(Point& point, size_t block) {
  Evaluator& subject = point.subject();
  std::vector<Input> inputs = subject.instance().inputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].differentiable = i == subject.signature().varied()[block];
  Evaluator::Options options = subject.options();
  options.outputs.like = &subject.signature();
  return With(CheckDerived([&] { return point.Derive(inputs, std::identity(), options); }),
              absl::StrCat("only `", subject.inputs()[block].name, "` requires grad"));
}

Finding CheckOneOutput(Point& point, size_t block) {
  Evaluator& subject = point.subject();
  const auto select =
      [output = subject.signature().tracked()[block]](const Function& function) -> Function {
    return [=](const Arrays& arguments) { return Arrays{function(arguments).at(output)}; };
  };
  Evaluator::Options options = subject.options();
  options.outputs.names = {subject.outputs()[block].name};
  return With(
      CheckDerived([&] { return point.Derive(subject.instance().inputs, select, options); }),
      absl::StrCat("only ", subject.outputs()[block].name, " is used"));
}

Finding CheckSubsets(Point& point) {
  Evaluator& subject = point.subject();
  if (subject.signature().varied().size() < 2 && subject.signature().tracked().size() < 2)
    return {};
  numeric::Random random = point.RandomFor(kPurpose);
  const Vector v = Comparison::SampleAt(point, Direction::kReverse, random).w;
  Vector whole;
  Call call = subject.Forward(subject.x());
  const std::vector<size_t> inputs = InputsToTry(subject);
  const bool outputs_agree = OutputsAloneAgree(subject, std::exchange(call, {}), v, whole);
  for (const size_t block : inputs) {
    if (InputAloneAgrees(subject, block, v, whole)) continue;
    if (Finding finding = CheckOneInput(point, block); finding.failed()) return finding;
  }
  for (const size_t block : Some(outputs_agree ? 0 : subject.signature().tracked().size())) {
    if (Finding finding = CheckOneOutput(point, block); finding.failed()) return finding;
  }
  return {};
}

Finding CheckSurrogate(Point& point) {
  Evaluator* reference = point.best_reference();
  if (reference == nullptr) {
    return Finding::Inconclusive(
        "the gradient is declared not to be the derivative, and nothing says what it should be: "
        "give the Call a reference");
  }
  return CompareWithTruth(point, {reference, "in the reference"}, Direction::kReverse,
                          {Comparison::Part::kDerivatives});
}

// Finite differences leave out an output that is detached while another is not.
Finding CheckDetachedOutputs(Point& point) {
  const Evaluator& subject = point.subject();
  const Signature& signature = subject.signature();
  if (!subject.instance().reference || signature.tracked().size() == signature.results().size())
    return {};
  try {
    Evaluator& reference = *point.reference();
    const Call call = reference.Forward(reference.x());
    numeric::Random random = point.RandomFor(kPurpose);
    for (size_t k = 0; k < call.outputs.size(); ++k) {
      if (!call.outputs[k]->requires_grad() || std::ranges::contains(signature.tracked(), k))
        continue;
      numeric::Blocks alone;
      const numeric::Block& block = Append(alone, "", *call.outputs[k]);
      Arrays cotangents(call.outputs.size());
      cotangents[k] = Unflatten(subject.framework(), random.Signed(block.size(), 1), block,
                                call.outputs[k]->type());
      const Vector gradient =
          signature.FlattenX(reference.caller().PullBack(call, cotangents, Backward::kRetain));
      if (Measure(gradient, gradient.all()).largest == 0) continue;
      return Finding::Fail(absl::StrCat(signature.results()[k].name,
                                        " is detached, but the reference's has a gradient"));
    }
  } catch (const Raised&) {  // NOLINT(bugprone-empty-catch): the forward check reports it.
  }
  return {};
}

// Why the point has no gradient to check, and what to change. Empty if it has one.
std::string WhyNoGradient(Point& point) {
  const Evaluator& subject = point.subject();
  const Signature& signature = subject.signature();
  const std::string otherwise = ", or claim only checks=[\"forward\"]";
  if (signature.results().empty()) return "no tensor comes out: return one, not a number or None";
  if (signature.varied().empty())
    return "no input requires grad: draw the inputs with make(...)" + otherwise;
  if (point.options().may_be_empty) return "";
  if (signature.tracked().empty())
    return "no output is floating-point: return what the gradient flows through" + otherwise;
  if (subject.x().size() == 0 || TotalSize(subject.outputs()) == 0)
    return "the inputs or the outputs are empty: give them elements" + otherwise;
  return "";
}

Finding CheckWhole(Point& point) {
  const Instance& instance = point.subject().instance();
  Finding finding =
      instance.surrogate_gradient ? CheckSurrogate(point) : CheckDerivative(point, Gradient());
  const CheckOptions& options = point.options();
  if (!finding.failed()) finding = Combine(finding, CheckDetachedOutputs(point));
  if (finding.passed() && options.subsets && !instance.compiled && !instance.surrogate_gradient)
    finding = Combine(finding, CheckSubsets(point));
  if (finding.passed() && options.repeat) finding = Combine(finding, CheckRepeatable(point));
  if (finding.passed() && options.undefined)
    finding = Combine(finding, CheckUndefinedGradients(point));
  return finding;
}

}  // namespace

Finding CheckGradient(Point& point) {
  const Evaluator& subject = point.subject();
  if (point.options().timing && !subject.facts().carries_gradient)
    return Finding::Skip("it has no backward to time");
  Finding finding = CheckWhole(point);
  if (finding.failed() || point.options().timing) return finding;
  if (const std::string why = WhyNoGradient(point); !why.empty()) return Finding::Inconclusive(why);
  if (subject.instance().unreachable.empty()) return finding;
  return Finding::Inconclusive(
      absl::StrCat("it uses a tensor that requires grad and ", subject.instance().unreachable,
                   ", so that gradient is not checked: pass the tensor as an argument"));
}

}  // namespace gradgate
