// forward: the outputs are the reference's, the CPU's, and the same with grad mode off.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/distributions.h"
#include "engine/checks/shared/ground_truth.h"
#include "engine/evaluation/flat.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 400;

// The evaluator's outputs at its own values.
Draw Drawing(Evaluator& evaluator) {
  return [&evaluator](uint64_t draws) {
    Call call = evaluator.caller().Prepare(evaluator.signature().Values(evaluator.x()));
    evaluator.caller().Complete(call, draws);
    if (!evaluator.signature().SameShapes(call.outputs))
      throw ForwardRaised("the outputs' shapes are random");
    return Flatten(evaluator.framework(), std::move(call.outputs), evaluator.signature().results());
  };
}

Finding AgainstReference(Point& point) {
  Evaluator& subject = point.subject();
  Evaluator* reference = nullptr;
  try {
    reference = point.best_reference();
  } catch (const ShapesDiffer& shapes) {
    std::string ours;
    for (const numeric::Block& block : subject.signature().results())
      absl::StrAppend(&ours, " [", absl::StrJoin(block.shape, ", "), "]");
    return Finding::Fail(absl::StrCat("the outputs' shapes are", ours,
                                      ", but the reference returns ", shapes.what()));
  } catch (const ForwardRaised& error) {
    return {v1::VERDICT_ERROR, absl::StrCat("the reference raises: ", error.what())};
  }
  if (reference == nullptr) return {};
  Finding finding =
      CompareWithTruth(point, {reference, "in the reference"}, std::nullopt, {Part::kOutputs});
  if (finding.failed() && subject.facts().random && !SameDraws(subject, *reference)) {
    return CompareDistributions(point, Drawing(subject), Drawing(*reference), "the reference's");
  }
  return finding;
}

Finding AgainstCpu(Point& point) {
  // Each device has a generator of its own.
  Evaluator* cpu = point.subject().facts().random ? nullptr : point.on_cpu();
  if (cpu == nullptr) return {};
  return CompareWithTruth(point, {cpu, "on the CPU"}, std::nullopt, {Part::kOutputs});
}

Finding PassWithout(std::string why) {
  return {.verdict = v1::VERDICT_PASS,
          .left_out = {{"forward with grad mode off", std::move(why)}}};
}

Finding WithGradModeOff(Point& point) {
  Evaluator& subject = point.subject();
  numeric::Random random = point.RandomFor(kPurpose);
  Comparison comparison(point, subject, Comparison::SampleAt(point, std::nullopt, random),
                        random.Next());
  Arrays outputs;
  try {
    outputs = subject.caller().ForwardWithoutGrad(subject.signature().Values(subject.x()));
  } catch (const ForwardRaised& error) {
    if (error.cause() == Cause::kNeedsGraph)
      return PassWithout("the function takes a gradient itself");
    return Finding::Fail(absl::StrCat("forward raises with grad mode off: ", error.what()));
  }
  if (outputs.size() != subject.signature().results().size())
    return PassWithout("it returns another number of tensors");
  // What only backward needs may be left empty.
  const Arrays with_grad =
      subject.signature().SameShapes(outputs) ? Arrays() : subject.Forward(subject.x()).outputs;
  for (size_t k = 0; k < with_grad.size(); ++k) {
    if (outputs[k]->sizes() == with_grad[k]->sizes()) continue;
    if (outputs[k]->numel() > 0 || with_grad[k]->requires_grad()) {
      return Finding::Fail(absl::StrCat(subject.signature().results()[k].name,
                                        " has another shape with grad mode off"));
    }
    outputs[k] = with_grad[k];
  }
  const numeric::Vector observed = comparison.Join(std::exchange(outputs, {}), {});
  Finding finding =
      comparison.Compare(observed, Part::kOutputs, "with grad mode off", "with it on");
  // Outputs that are not finite either way are left to the other checks.
  return finding.failed() ? finding : Finding::Pass();
}

}  // namespace

Finding CheckForward(Point& point) {
  if (point.subject().signature().results().empty())
    return Finding::Inconclusive("no tensor comes out: return one, not a number or None");
  Finding finding = AgainstReference(point);
  const bool unanswered = finding.verdict == v1::VERDICT_SKIPPED;
  if (!finding.failed()) finding = Combine(finding, AgainstCpu(point));
  // This costs a compiled subject a second compilation, so it is done at one point only.
  if (!finding.failed() &&
      (point.traits().probe == Probe::kDeclared || !point.subject().instance().compiled)) {
    Finding modes = WithGradModeOff(point);
    if (modes.failed() || !unanswered) finding = Combine(finding, modes);
  }
  return finding;
}

}  // namespace gradgate
