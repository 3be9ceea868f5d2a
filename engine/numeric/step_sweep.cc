#include "engine/numeric/step_sweep.h"

#include <algorithm>

namespace gradgate::numeric {
namespace {

constexpr double kTopStep = 0x1p-3;
constexpr double kBottomStep = 0x1p-39;
// The ratio of one step to the next. It is no power of two, so that a periodic or quantised
// function cannot give the same wrong slope at two steps. Narrow types have a shorter range of
// steps.
constexpr double kFloat64StepRatio = 4.3;
constexpr double kNarrowStepRatio = 2.1;
// For an input that is smaller than this (in units of u), the bottom step shrinks with the input,
// by a factor of at most kMostBottomShrink.
constexpr double kSmallInput = 0x1p-10;
constexpr double kMostBottomShrink = 0x1p-60;
// A function that is flat only at steps below this may just be computing in float32.
constexpr double kTrulyFlatStep = 0x1p-19;
// An estimate shows that the slope is not zero if its relative error is below this.
constexpr double kClearSlope = 0.1;
// A one-sided difference magnifies noise about this much more than a central one.
constexpr double kOneSidedNoise = 3;

// Raises each estimate's error to its distance from its neighbours, and to the median noise at
// smaller steps. Drops the last estimate, which has no smaller neighbour.
void CrossCheck(std::vector<Estimate>& estimates, double ratio) {
  for (size_t k = 0; k + 1 < estimates.size(); ++k) {
    const double below = std::abs(estimates[k].slope - estimates[k + 1].slope);
    const double above = k > 0 ? std::abs(estimates[k].slope - estimates[k - 1].slope) : 0;
    estimates[k].error =
        std::isfinite(below + estimates[k].error) ? std::max(estimates[k].error, below) : kInfinity;
    if (std::isfinite(above) && !estimates[k].flat) {
      estimates[k].error = std::max(estimates[k].error, above / (ratio * ratio));
    }
  }
  estimates.pop_back();
  std::vector<double> noises;  // Sorted.
  for (size_t k = estimates.size(); k-- > 0;) {
    Estimate& estimate = estimates[k];
    const double own = estimate.error * estimate.step;
    if (!noises.empty())
      estimate.error = std::max(estimate.error, noises[noises.size() / 2] / estimate.step);
    if (!estimate.flat && std::isfinite(own))
      noises.insert(std::ranges::upper_bound(noises, own), own);
  }
}

Estimate Best(const std::vector<Estimate>& estimates, double noise) {
  Estimate best;
  bool sloped = false;
  for (Estimate estimate : estimates) {
    estimate.error += noise / estimate.step;
    if (estimate.flat && sloped && estimate.step < kTrulyFlatStep) continue;
    if (estimate.error < best.error) best = estimate;
    sloped |= estimate.error < kClearSlope * std::abs(estimate.slope);
  }
  return best;
}

// How large the inputs that u moves are, in units of u: a step is rounded relative to them.
double InputSize(const Site& site, const Vector& u) {
  const Product product = Dot(site.x, u, u.all());
  const double length = std::sqrt(Dot(u, u, u.all()).sum);
  return std::isfinite(product.a_squares) ? std::sqrt(product.a_squares) / length : 1;
}

// Whether float32 holds exactly all the outputs at which v is not zero.
bool InFloat32(const Vector& y, const Vector& v) {
  for (int64_t j = 0; j < y.size(); ++j) {
    if (v[j] != 0 && y[j] != static_cast<float>(y[j])) return false;
  }
  return true;
}

// Whether an output at which v is not zero changes about as much at the smallest step as at the
// largest, and by more than rounding. That is a jump, or a feature too fine for any step: its slope
// is unknown.
bool Jumps(const Site& site, const Vector& u, const Vector& v, double top, double bottom) {
  // A change counts as rounding below these relative and absolute sizes.
  constexpr double kLeastRelativeJump = 0x1p-12;
  constexpr double kLeastJumpInEpsilons = 16;
  constexpr double kLeastAbsoluteJump = 0x1p-30;
  // A continuous function's change shrinks with the step: to this fraction, or in proportion to the
  // step with this margin.
  constexpr double kContinuousFraction = 0x1p-10;
  constexpr double kContinuousMargin = 16;
  for (const double side : {1, -1}) {
    const Vector far = site.function->Evaluate(site.x, u, side * top);
    const Vector near = site.function->Evaluate(site.x, u, side * bottom);
    for (int64_t j = 0; j < v.size(); ++j) {
      const double rounding = std::max(kLeastRelativeJump, kLeastJumpInEpsilons * site.epsilon()) *
                                  std::abs(site.y[j]) +
                              kLeastAbsoluteJump;
      const double shrunk = std::abs(far[j] - site.y[j]) *
                            std::max(kContinuousFraction, kContinuousMargin * bottom / top);
      if (v[j] != 0 && std::abs(near[j] - site.y[j]) > std::max(rounding, shrunk)) return true;
    }
  }
  return false;
}

}  // namespace

StepSweep::StepSweep(const Site& site, const Vector& u, const Vector& v,
                     const Background& background, double longest_step) {
  const double input_epsilon = CoarsestEpsilon(site.inputs());
  const double y_size = std::sqrt(Dot(site.y, v, v.all()).term_squares);
  const double output_rounding = CoarsestEpsilon(site.outputs()) * y_size;
  const double input_size = InputSize(site, u);
  const auto change = [&](double step) {
    const Vector y = site.function->Evaluate(site.x, u, step);
    Shift(y.data(), site.y.data(), -1, -kInfinity, kInfinity, y.size(), y.data());
    return Dot(y, v, v.all()).sum;
  };

  const double ratio = input_epsilon < kFloat32Epsilon ? kFloat64StepRatio : kNarrowStepRatio;
  const double top = input_epsilon > kFloat32Epsilon ? 2 * kTopStep : kTopStep;
  // An input far smaller than its neighbours may have features as small as itself.
  const double bottom =
      std::max(kBottomStep, input_epsilon) *
      (input_size > 0 ? std::clamp(input_size / kSmallInput, kMostBottomShrink, 1.0) : 1);
  const int count = static_cast<int>(std::log(top / bottom) / std::log(ratio)) + 1;
  std::vector<Estimate> lefts, rights;
  bool all_flat = true;
  for (int k = 0; k < count; ++k) {
    const double step = top / std::pow(ratio, k);
    const Stencil at{change(-2 * step), change(-step), change(step), change(2 * step)};
    const auto make_estimate = [&](double slope, double bar, double roundings, bool flat) {
      const double rounding =
          (output_rounding + input_epsilon * input_size * std::abs(slope) / 2) / step;
      return Estimate{slope, bar + roundings * rounding, step, flat};
    };
    const bool left_flat = at.minus1 == 0 && at.minus2 == 0;
    const bool right_flat = at.plus1 == 0 && at.plus2 == 0;
    estimates_.push_back(make_estimate(at.Slope(step), at.Bar(step), 1, left_flat && right_flat));
    lefts.push_back(
        make_estimate((at.minus2 - 4 * at.minus1) / (2 * step), 0, kOneSidedNoise, left_flat));
    rights.push_back(
        make_estimate((4 * at.plus1 - at.plus2) / (2 * step), 0, kOneSidedNoise, right_flat));
    all_flat &= left_flat && right_flat;
  }
  for (std::vector<Estimate>* estimates : {&estimates_, &lefts, &rights})
    CrossCheck(*estimates, ratio);
  for (std::vector<Estimate>* estimates : {&estimates_, &lefts, &rights}) {
    for (Estimate& estimate : *estimates) {
      if (estimate.step > longest_step) estimate.error = kInfinity;
    }
  }
  steps_ = estimates_.size();
  central_ = Best(estimates_, background.noise);
  left_ = Best(lefts, kOneSidedNoise * background.noise);
  right_ = Best(rights, kOneSidedNoise * background.noise);
  // At a step of a quantised function only one one-sided difference is valid, so keep both.
  // In a narrow type, a small step may also be rounded away inside the function.
  const bool rounded_away = input_epsilon >= kFloat32Epsilon && central_.flat;
  for (const std::vector<Estimate>* side : {&lefts, &rights}) {
    std::ranges::copy_if(*side, std::back_inserter(estimates_), [&](const Estimate& estimate) {
      return rounded_away || estimate.step < central_.step;
    });
  }
  const double v_size = std::sqrt(Dot(v, v, v.all()).sum);
  if (Jumps(site, u, v, top, bottom)) central_ = left_ = right_ = Estimate();
  if (std::abs(central_.slope) <= central_.bar()) {
    // The slope cannot be told from zero, so widen the error. The derivative may be a sum of terms
    // of ordinary size that cancel, each with the usual error of a central difference,
    // epsilon^(2/3). A function that never changed may be saturated in float32.
    const double unseen = std::pow(input_epsilon, 2.0 / 3) * background.scale * v_size +
                          (all_flat && InFloat32(site.y, v) ? kFloat32Epsilon * y_size / top : 0);
    for (Estimate* estimate : {&central_, &left_, &right_}) estimate->error += unseen;
  }
}

bool StepSweep::kinked() const {
  const double bar = left_.bar() + right_.bar();
  return !std::isfinite(bar) || std::abs(left_.slope - right_.slope) > bar;
}

StepSweep::Interval StepSweep::Allowed() const {
  const double low = std::min(left_.slope - left_.bar(), right_.slope - right_.bar());
  const double high = std::max(left_.slope + left_.bar(), right_.slope + right_.bar());
  if (!kinked() && central_.bar() < (high - low) / 2) return {central_.slope, central_.bar()};
  if (!std::isfinite(high - low)) return {0, kInfinity};
  return {(low + high) / 2, (high - low) / 2};
}

std::optional<Estimate> StepSweep::PlateauAt(double analytic) const {
  // A plateau's error must be at most a sixth of its distance from the best estimate. It matches
  // within two of its errors, plus float32's rounding of the derivative up to a sixteenth of that
  // distance.
  constexpr double kLeastDistanceInErrors = 6;
  constexpr double kMatchInErrors = 2;
  constexpr double kAnalyticRounding = 8 * kFloat32Epsilon;
  constexpr double kLeastDistanceInRoundings = 16;
  const double distance = std::abs(analytic - Allowed().middle);
  std::optional<Estimate> best;
  for (const Estimate& estimate : estimates_) {
    if (estimate.flat && estimate.step < kTrulyFlatStep) continue;
    const bool agrees =
        estimate.error <= distance / kLeastDistanceInErrors &&
        std::abs(analytic - estimate.slope) <=
            kMatchInErrors * estimate.error + std::min(kAnalyticRounding * std::abs(analytic),
                                                       distance / kLeastDistanceInRoundings);
    if (agrees && (!best || estimate.error < best->error)) best = estimate;
  }
  return best;
}

}  // namespace gradgate::numeric
