// forward: the outputs are the reference's, the CPU's, and the same with grad mode off.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/ground_truth.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 400;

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
    return Finding::Skip("the subject and its reference draw different random numbers");
  }
  return finding;
}

Finding AgainstCpu(Point& point) {
  // Each device has a generator of its own.
  Evaluator* cpu = point.subject().facts().random ? nullptr : point.on_cpu();
  if (cpu == nullptr) return {};
  return CompareWithTruth(point, {cpu, "on the CPU"}, std::nullopt, {Part::kOutputs});
}

Finding WithGradModeOff(Point& point) {
  Evaluator& subject = point.subject();
  numeric::Random random = point.RandomFor(kPurpose);
  Comparison comparison(point, subject, Comparison::SampleAt(point, std::nullopt, random),
                        random.Next());
  numeric::Vector observed;
  try {
    observed = comparison.Join(
        subject.caller().ForwardWithoutGrad(subject.signature().Values(subject.x())), {});
  } catch (const ForwardRaised&) {
    // A function that takes a gradient itself cannot run without grad.
    return Finding::Pass();
  }
  Finding finding =
      comparison.Compare(observed, Part::kOutputs, "with grad mode off", "with it on");
  // Outputs that are not finite either way are left to the other checks.
  return finding.failed() ? finding : Finding::Pass();
}

}  // namespace

Finding CheckForward(Point& point) {
  if (point.subject().signature().results().empty()) return Finding::Skip("no tensor comes out");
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
