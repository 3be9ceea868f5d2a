#include "engine/checks/derivatives.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "engine/checks/rounding.h"
#include "engine/numeric/derivative.h"
#include "engine/numeric/slope.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

using numeric::Direction;

constexpr uint64_t kPurpose = 200;

std::string EntryText(const numeric::Block& block, int64_t position, int64_t involved,
                      const char* several) {
  return involved == 1 ? ElementText(block, position)
                       : absl::StrFormat("(%d %s)", involved, several);
}

Finding FailureOf(const Evaluator& evaluator, const numeric::Fault& fault,
                  const Derivative& derivative) {
  const numeric::Block& input = BlockAt(evaluator.inputs(), fault.input);
  const numeric::Block& output = BlockAt(evaluator.outputs(), fault.output);
  const double difference = fault.claimed - fault.measured;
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
      derivative.source, NumberText(fault.claimed, difference), measured));
  if (!fault.pattern.empty()) absl::StrAppend(&finding.message, "\n", fault.pattern);
  if (derivative.direction == Direction::kReverse && !evaluator.carries_gradient()) {
    finding.message +=
        "\nNo output requires grad: the graph is cut, as by detach or mark_non_differentiable.";
  }

  v1::Mismatch& mismatch = finding.mismatch.emplace();
  mismatch.set_input(input.name);
  mismatch.set_output(output.name);
  for (const int64_t i : input.IndexOf(fault.input)) mismatch.add_input_index(i);
  for (const int64_t j : output.IndexOf(fault.output)) mismatch.add_output_index(j);
  mismatch.set_actual(fault.claimed);
  mismatch.set_expected(fault.measured);
  mismatch.set_bar(fault.bar);
  mismatch.set_pattern(fault.pattern);
  // Of several entries that show the fault together, the first is no more wrong than the rest.
  if (one_input) *mismatch.mutable_input_map() = MapOf(input, fault.input_regions);
  if (fault.outputs_involved == 1)
    *mismatch.mutable_output_map() = MapOf(output, fault.output_regions);
  for (const numeric::Estimate& rung : fault.rungs) {
    v1::Mismatch::Step& step = *mismatch.add_steps();
    step.set_size(rung.step);
    step.set_slope(rung.slope);
    step.set_error(rung.error);
  }
  finding.tensors = Evidence(evaluator, fault.x, fault.v);
  return finding;
}

Finding ByFiniteDifferences(const Point& point, Evaluator& evaluator,
                            const Derivative& derivative) {
  const Point::Context& context = point.context();
  const bool declared = context.probe == Probe::kDeclared;
  const bool chosen = std::ranges::any_of(evaluator.instance().inputs, [](const Input& input) {
    return input.differentiable && input.origin == Input::Origin::kGiven;
  });
  numeric::Random random = point.RandomFor(kPurpose);
  const numeric::Judgement judgement = JudgeDerivative(
      evaluator.SiteFor(derivative.direction),
      {.rules = {declared && chosen ? numeric::Kinks::kJudged : numeric::Kinks::kExcused,
                 context.negligible,
                 /*hasty=*/!declared && evaluator.options().all_outputs},
       .persist = declared,
       .wide = context.wide_values,
       .exhaustive = declared && context.exhaustive,
       .explain = context.explain},
      random);
  Finding finding = judgement.fault           ? FailureOf(evaluator, *judgement.fault, derivative)
                    : judgement.doubt.empty() ? Finding::Pass(judgement.resolution)
                                              : Finding::Doubt(judgement.doubt);
  finding.error = judgement.error;
  return finding;
}

// With no elements on one side, the derivative must still run, and must be zero.
Finding CheckEmpty(Evaluator& subject, const Derivative& derivative) {
  const numeric::Site site = subject.SiteFor(derivative.direction);
  const numeric::Vector claim = site.Claim({site.x.size(), 1}, {site.y.size(), 1});
  const auto wrong = std::ranges::find_if(claim, [](double element) { return element != 0; });
  if (wrong == claim.end()) return Finding::Pass();
  const int64_t position = wrong - claim.begin();
  const numeric::Block& block = BlockAt(site.reverse() ? site.inputs() : site.outputs(), position);
  return Finding::Fail(absl::StrFormat("%s of %s is %g, though the %s are empty", derivative.noun,
                                       ElementText(block, position), *wrong,
                                       site.reverse() ? "outputs" : "inputs"));
}

bool HasKink(Point& point) {
  const numeric::Site site = point.subject().SiteFor({});
  numeric::Random random = point.RandomFor(kPurpose);
  return std::ranges::any_of(
      AdaptiveSlope(site, site.DrawDirection(random)).noise, [](const numeric::Noise& noise) {
        return noise.rough > 0 || (noise.moved > 0 && noise.bar > 0x1p-8 * noise.slope);
      });
}

}  // namespace

Finding CheckDerivative(Point& point, const Derivative& derivative) {
  Evaluator& subject = point.subject();
  if (subject.varied().empty()) return Finding::Skip("no input requires grad");
  if (subject.tracked().empty()) return Finding::Skip("no output is floating-point");
  if (subject.x().size() == 0 || TotalSize(subject.outputs()) == 0)
    return CheckEmpty(subject, derivative);
  const std::optional<Against> wider = point.exact() ? std::nullopt : WiderThan(point);
  if (!wider) return ByFiniteDifferences(point, subject, derivative);
  Finding formula;
  if (wider->truth == point.wide()) {
    formula = ByFiniteDifferences(point, *wider->truth, derivative);
    if (formula.failed() || point.context().tiny) return formula;
  }
  return Combine(
      formula, HoldAgainst(point, *wider, derivative.direction, {Comparison::Part::kDerivatives}));
}

Finding CheckIfClaimed(Point& base, const Derivative& derivative,
                       const std::function<Point()>& make) {
  if (base.subject().instance().surrogate_gradient) {
    return Finding::Skip("the gradient is declared not to be the derivative");
  }
  if (!base.subject().carries_gradient()) return Finding::Skip("no output requires grad");
  try {
    Point point = make();
    Evaluator& subject = point.subject();
    const numeric::Vector y = subject.SiteFor({}).y;
    if (point.context().probe != Probe::kDeclared && Measure(y, y.all()).non_finite > 0) {
      return Finding::Doubt(
          "some values are not finite here, and spread to the derivatives of others");
    }
    if (derivative.direction == Direction::kReverse) {
      if (subject.refuses_backward() || !subject.carries_gradient()) {
        return Finding::Skip("backward is not itself differentiable");
      }
    } else if (std::ranges::none_of(subject.Push(subject.x(), {subject.x().size(), 1}).tangents,
                                    &at::Tensor::defined) &&
               !derivative.functional) {
      return Finding::Skip("no tangent comes out");
    }
    Finding finding = CheckDerivative(point, derivative);
    const bool chosen_by_us = point.context().probe == Probe::kProfile;
    if (finding.failed() && chosen_by_us && subject.options().all_outputs && HasKink(base)) {
      return Finding::Doubt("the function has a kink here, and so no higher derivative");
    }
    return finding;
  } catch (const Raised& error) {
    if (derivative.functional || MeansUnclaimed(error.what()))
      return Finding::Skip(std::string(LastWords(error.what())));
    return Finding::Fail(absl::StrCat(derivative.source, " raises: ", error.what()));
  }
}

std::vector<Input> InputsForForwardMode(const std::vector<Input>& inputs) {
  std::vector<Input> free = inputs;
  for (Input& input : free) input.differentiable &= !input.pinned;
  return free;
}

}  // namespace gradgate
