#include "engine/checks/shared/derivatives.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/names.h"
#include "engine/boundary/dtypes.h"
#include "engine/boundary/errors.h"
#include "engine/checks/shared/contract_hints.h"
#include "engine/checks/shared/ground_truth.h"
#include "engine/numeric/derivative.h"
#include "engine/numeric/slope.h"

namespace gradgate {
namespace {

using numeric::Direction;

constexpr uint64_t kPurpose = 200;
// A finite difference whose relative error is above this has stepped over a kink.
constexpr double kKinkError = 0x1p-8;

std::string EntryText(const numeric::Block& block, int64_t position, int64_t involved,
                      const char* several) {
  return involved == 1 ? ElementText(block, position)
                       : absl::StrFormat("(%d %s)", involved, several);
}

Finding FailureOf(const Evaluator& evaluator, const numeric::Site& site,
                  const numeric::Fault& fault, const Derivative& derivative) {
  const numeric::Block& input = BlockAt(evaluator.inputs(), fault.input);
  const numeric::Block& output = BlockAt(evaluator.outputs(), fault.output);
  const double difference = fault.analytic - fault.measured;
  const std::string measured =
      fault.kinked ? absl::StrFormat("the slopes on either side are %.4g and %.4g",
                                     fault.measured - fault.bar, fault.measured + fault.bar)
                   : absl::StrFormat("finite differences give %s ± %.1g",
                                     NumberText(fault.measured, difference), fault.bar);
  const bool one_input = fault.inputs_involved == 1;
  Finding finding = Finding::Fail(absl::StrFormat(
      "%s of `%s` is wrong: d %s / d %s%s\n  %s gives %s, %s", derivative.noun, input.name,
      EntryText(output, fault.output, fault.outputs_involved, "outputs, weighted"),
      EntryText(input, fault.input, fault.inputs_involved, "inputs, moved together"),
      one_input
          ? absl::StrFormat(", at %s = %.6g", ElementText(input, fault.input), fault.x[fault.input])
          : "",
      derivative.source, NumberText(fault.analytic, difference), measured));
  if (fault.x.data() != site.x.data())
    finding.message += "\nThis is just beside the given values, which lie on a kink.";
  if (!fault.pattern.empty()) absl::StrAppend(&finding.message, "\n", fault.pattern);
  if (derivative.direction == Direction::kReverse && !evaluator.facts().carries_gradient) {
    finding.message +=
        "\nNo output requires grad: the graph is cut, as by detach or mark_non_differentiable.";
  }

  v1::Mismatch& mismatch = finding.mismatch.emplace();
  mismatch.set_input(input.name);
  mismatch.set_output(output.name);
  for (const int64_t i : input.IndexOf(fault.input)) mismatch.add_input_index(i);
  for (const int64_t j : output.IndexOf(fault.output)) mismatch.add_output_index(j);
  mismatch.set_actual(fault.analytic);
  mismatch.set_expected(fault.measured);
  mismatch.set_bar(fault.bar);
  mismatch.set_pattern(fault.pattern);
  // Of several entries that show the fault together, the first is no more wrong than the rest.
  if (one_input) *mismatch.mutable_input_map() = MapOf(input, fault.input_regions);
  if (fault.outputs_involved == 1)
    *mismatch.mutable_output_map() = MapOf(output, fault.output_regions);
  for (const numeric::Estimate& estimate : fault.estimates) {
    v1::Mismatch::Step& step = *mismatch.add_steps();
    step.set_size(estimate.step);
    step.set_slope(estimate.slope);
    step.set_error(estimate.error);
  }
  finding.tensors = TensorsToSave(evaluator, fault.x, fault.v);
  return finding;
}

Finding ByFiniteDifferences(Point& point, Evaluator& evaluator, const Derivative& derivative) {
  const PointTraits& traits = point.traits();
  const bool declared = traits.probe == Probe::kDeclared;
  const bool chosen = std::ranges::any_of(evaluator.instance().inputs, [](const Input& input) {
    return input.differentiable && input.origin == Input::Origin::kGiven;
  });
  const Accuracy& accuracy = point.subject().instance().accuracy;
  numeric::Random random = point.RandomFor(kPurpose);
  numeric::Site site = evaluator.SiteFor(derivative.direction);
  // Rounding many drawn values to 16 bits makes ties, which are kinks of a sort or a maximum.
  const double rounding = numeric::CoarsestEpsilon(point.subject().inputs());
  const bool untied = traits.probe == Probe::kSize && rounding > numeric::kFloat32Epsilon &&
                      &evaluator != &point.subject();
  if (untied) {
    const numeric::Vector along = random.Signed(site.x.size(), 1);
    for (int64_t i = 0; i < along.size(); ++i) along[i] *= std::isfinite(site.x[i]) ? site.x[i] : 0;
    site.y = site.function->Evaluate(site.x, along, rounding / 4);
    site.x = Shifted(site.inputs(), site.x, along, rounding / 4);
  }
  numeric::DerivativeOptions options = {
      .rules = {declared && chosen ? numeric::Kinks::kChecked : numeric::Kinks::kSkipped,
                std::max(traits.negligible, accuracy.absolute),
                /*skip_negligible_gaps=*/!declared && evaluator.options().outputs.all,
                accuracy.relative},
      .refine = declared,
      .higher_order = evaluator.options().outputs.all,
      .wide = traits.wide_values,
      .exhaustive = declared && point.options().exhaustive,
      .explain = point.options().explain};
  const numeric::DerivativeResult verified = VerifyDerivative(site, options, random);
  Finding finding = verified.fault ? FailureOf(evaluator, site, *verified.fault, derivative)
                    : verified.inconclusive.empty() ? Finding::Pass(verified.resolution)
                                                    : Finding::Inconclusive(verified.inconclusive);
  finding.error = verified.error;
  if (verified.fault && options.explain && !evaluator.options().outputs.all) {
    finding.message += derivative.direction == Direction::kReverse
                           ? StopGradientHint(evaluator, *verified.fault)
                           : "";
    finding.message += AccuracyHint(site, options, verified.error, random);
  }
  if (declared && verified.not_finite > 0 && finding.passed()) {
    finding.left_out.push_back(
        {absl::StrCat(verified.not_finite, " elements of the ", derivative.noun),
         "they are not finite, and neither is the function or its slope there"});
  }
  return finding;
}

// With no elements on one side, the derivative must still run, and must be zero.
Finding CheckEmpty(Evaluator& subject, const Derivative& derivative) {
  const numeric::Site site = subject.SiteFor(derivative.direction);
  const numeric::Vector analytic = site.AnalyticDerivative({site.x.size(), 1}, {site.y.size(), 1});
  const auto wrong = std::ranges::find_if(analytic, [](double element) { return element != 0; });
  if (wrong == analytic.end()) return Finding::Pass();
  const int64_t position = wrong - analytic.begin();
  const numeric::Block& block = BlockAt(site.reverse() ? site.inputs() : site.outputs(), position);
  return Finding::Fail(absl::StrFormat("%s of %s is %g, though the %s are empty", derivative.noun,
                                       ElementText(block, position), *wrong,
                                       site.reverse() ? "outputs" : "inputs"));
}

bool GivesTangent(Evaluator& subject) {
  const Pushed pushed = subject.PushForward(subject.x(), {subject.x().size(), 1});
  return std::ranges::any_of(subject.signature().Tracked(pushed.tangents),
                             [](const ArrayPtr& tangent) { return tangent != nullptr; });
}

// `compared` has compared them wherever the twin's is finite.
bool SameDerivative(Point& point, Evaluator& twin, Direction direction, const Finding& compared) {
  const auto finite = [&](Evaluator& evaluator) {
    const numeric::Site site = evaluator.SiteFor(direction);
    numeric::Random random = point.RandomFor(kPurpose);
    const numeric::Vector u = random.Signed(site.x.size(), 1), v = random.Signed(site.y.size(), 1);
    const numeric::Vector derivative = site.AnalyticDerivative(u, v);
    return Measure(derivative, derivative.all()).non_finite == 0;
  };
  return finite(twin) ? !compared.failed() : !finite(point.subject());
}

// Where the subject's own rounding leaves finite differences unresolved, they may still be taken
// with float64 between its operators. That can give a pass, and nothing else.
Finding WithNoWiderType(Point& point, const Derivative& derivative) {
  Finding own = ByFiniteDifferences(point, point.subject(), derivative);
  if (own.verdict != v1::VERDICT_INCONCLUSIVE || point.exact()) return own;
  const std::unique_ptr<Evaluator> inside = point.WidenedBetweenOperators();
  try {
    if (!inside) return own;
    Finding finding =
        Combine(ByFiniteDifferences(point, *inside, derivative),
                CompareWithTruth(point, {inside.get(), "with float64 inside"}, derivative.direction,
                                 {Comparison::Part::kDerivatives}));
    return finding.passed() ? finding : own;
  } catch (const Raised&) {
    return own;
  } catch (const TwinRaised&) {
    return own;
  }
}

bool HasKink(Point& point) {
  const numeric::Site site = point.subject().SiteFor({});
  numeric::Random random = point.RandomFor(kPurpose);
  return std::ranges::any_of(
      AdaptiveSlope(site, site.DrawDirection(random)).noise, [](const numeric::Noise& noise) {
        return noise.rough > 0 || (noise.moved > 0 && noise.bar > kKinkError * noise.slope);
      });
}

}  // namespace

Finding CheckDerivative(Point& point, const Derivative& derivative) {
  Evaluator& subject = point.subject();
  if (subject.signature().varied().empty()) return Finding::Skip("no input requires grad");
  if (subject.x().size() == 0 || TotalSize(subject.outputs()) == 0)
    return CheckEmpty(subject, derivative);
  const std::optional<GroundTruth> wider =
      point.exact() && point.wide() == nullptr ? std::nullopt : MostExact(point);
  if (!wider) return WithNoWiderType(point, derivative);
  Finding formula;
  if (wider->evaluator == point.wide())
    formula = ByFiniteDifferences(point, *wider->evaluator, derivative);
  Finding narrow =
      CompareWithTruth(point, *wider, derivative.direction, {Comparison::Part::kDerivatives});
  if (narrow.failed() && subject.options().outputs.all)
    narrow.message = absl::StrCat(derivative.noun, " by ", derivative.source, ": ", narrow.message);
  if (!formula.failed()) return Combine(formula, narrow);
  // The twin's fault is the subject's only if both give the same derivative.
  if (SameDerivative(point, *wider->evaluator, derivative.direction, narrow)) {
    if (!point.exact()) {
      absl::StrAppend(&formula.message, "\nThis is measured ", wider->name, ", and ",
                      Name(ToProto(subject.signature().narrowest_input())), " gives the same ",
                      derivative.noun, ".");
    }
    return formula;
  }
  point.DropWide();
  return CheckDerivative(point, derivative);
}

Finding CheckIfImplemented(Point& base, const Derivative& derivative,
                           const std::function<Point()>& make) {
  if (base.subject().instance().surrogate_gradient) {
    return Finding::Skip("the gradient is declared not to be the derivative");
  }
  if (base.subject().instance().holding_cuts && derivative.direction == Direction::kForward)
    return Finding::Skip("stop_gradient names a module, and no_grad does not stop tangents");
  // A function can have tangents and no graph, as torch.autograd.gradcheck allows.
  if (!base.subject().facts().carries_gradient && !base.options().may_be_empty)
    return Finding::Skip("no output requires grad");
  try {
    Point point = make();
    Evaluator& subject = point.subject();
    const numeric::Vector y = subject.y();
    if (point.traits().probe != Probe::kDeclared && Measure(y, y.all()).non_finite > 0) {
      return Finding::Inconclusive(
          "some values are not finite here, and spread to the derivatives of others");
    }
    if (derivative.direction == Direction::kReverse) {
      if (subject.facts().refuses_backward || !subject.facts().carries_gradient) {
        return Finding::Skip("backward is not itself differentiable");
      }
    } else if (!GivesTangent(subject) && !derivative.functional &&
               base.subject().facts().carries_gradient) {
      return Finding::Skip("no tangent comes out");
    }
    Finding finding = CheckDerivative(point, derivative);
    const bool chosen_by_us = point.traits().probe == Probe::kProfile;
    if (finding.failed() && chosen_by_us && subject.options().outputs.all && HasKink(base)) {
      return Finding::Inconclusive("the function has a kink here, and so no higher derivative");
    }
    return finding;
  } catch (const Raised& error) {
    if (derivative.functional || error.cause() == Cause::kRefusal)
      return Finding::Skip(std::string(StripTraceback(error.what())));
    return Finding::Fail(absl::StrCat(derivative.source, " raises: ", error.what()));
  }
}

std::vector<Input> InputsForForwardMode(const std::vector<Input>& inputs) {
  std::vector<Input> free = inputs;
  for (Input& input : free) input.differentiable &= !input.pinned;
  return free;
}

}  // namespace gradgate
