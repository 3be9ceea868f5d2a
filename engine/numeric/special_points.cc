#include "engine/numeric/special_points.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/numeric/locate.h"
#include "engine/numeric/step_sweep.h"

namespace gradgate::numeric {
namespace {

// The most single inputs, and the most groups of tied inputs, that are verified.
constexpr int kMaxCandidates = 3;
// A fraction of the gradient's typical size. A smaller jump is left to the projection.
constexpr double kNoticeableJump = 1e-3;
// A one-sided slope has converged if its relative error is below kConverged or, in a narrow type,
// below this many times the square of the step. The error is relative to the slope plus
// kSlopeFloor, so that a slope of zero can converge.
constexpr double kConverged = 0x1p-12;
constexpr double kConvergedInSquaredSteps = 16;
constexpr double kSlopeFloor = 0x1p-4;

Vector FiniteOutputsOnly(const Site& site, Vector v) {
  for (int64_t j = 0; j < v.size(); ++j) {
    if (!std::isfinite(site.y[j])) v[j] = 0;
  }
  return v;
}

int64_t Largest(const Vector& vector) {
  const auto size = [](double element) { return std::isfinite(element) ? std::abs(element) : 0; };
  return std::ranges::max_element(vector, {}, size) - vector.begin();
}

// Turns u inwards where an input is on a bound, and says whether any is.
bool TurnInwards(const Site& site, const Vector& u) {
  bool any = false;
  for (const Block& block : site.inputs()) {
    for (int64_t i = block.begin; i < block.end; ++i) {
      if (u[i] == 0 || (site.x[i] > block.low && site.x[i] < block.high)) continue;
      u[i] = std::copysign(u[i], site.x[i] <= block.low ? 1 : -1);
      any = true;
    }
  }
  return any;
}

}  // namespace

std::optional<Fault> VerifyNonFinite(const Site& site, const Vector& derivative, Rules rules,
                                     Random& random) {
  // Zero times infinity carries an output's NaN to inputs that have no part in it.
  if (site.reverse() && Measure(site.y, site.y.all()).non_finite > 0) return std::nullopt;
  const Vector u = site.DrawDirection(random);
  const Vector v = FiniteOutputsOnly(site, random.Signed(site.y.size(), 1));
  const Vector& candidates = site.reverse() ? u : v;
  for (int64_t k = 0; k < derivative.size(); ++k) {
    if (std::isfinite(derivative[k])) candidates[k] = 0;
  }
  const int64_t first = Largest(candidates);
  if (candidates[first] == 0) return std::nullopt;
  const bool on_bound = TurnInwards(site, u);

  const StepSweep sweep(site, u, v);
  // An infinite slope shows as estimates that never converge.
  const auto converged = [&](const Estimate& side) {
    const double scale = std::abs(side.slope) + std::sqrt(Dot(v, v, v.all()).sum) * kSlopeFloor;
    return side.error <
           std::max(kConverged, kConvergedInSquaredSteps * FirstStep(site) * FirstStep(site)) *
               scale;
  };
  // Any value between the two slopes of a kink is right, and NaN is none of them. A higher
  // derivative does not exist there.
  const bool finite_slopes =
      converged(sweep.right()) &&
      (on_bound || (converged(sweep.left()) && (!rules.skip_negligible_gaps || !sweep.kinked())));
  if (!finite_slopes) return std::nullopt;

  // Report one element and, for an input, the output that depends on it most.
  const Vector candidate = candidates.Only({first, first + 1});
  const Vector& along = site.reverse() ? candidate : u;
  const Vector moved = site.function->Evaluate(site.x, along, FirstStep(site));
  const int64_t j =
      site.reverse()
          ? Largest(Vector::Generate(moved.size(), [&](int64_t k) { return moved[k] - site.y[k]; }))
          : first;
  const Vector weight = v.Only({j, j + 1});
  const StepSweep entry(site, along, weight);
  const auto [middle, radius] =
      on_bound ? StepSweep::Interval{entry.right().slope, entry.right().bar()} : entry.Allowed();
  Fault fault = FaultAlong(site, along, weight, 0, middle, radius);
  fault.analytic = derivative[first];
  fault.kinked = !on_bound && entry.kinked();
  return fault;
}

std::optional<Fault> VerifyKinks(const Site& site, Rules rules, Random& random) {
  const Vector u = site.DrawDirection(random);
  const Vector v = FiniteOutputsOnly(site, random.Signed(site.y.size(), kCotangentSize));
  const double step = FirstStep(site);
  const Vector here = site.function->Vjp(site.x, v);
  Vector ahead, behind;
  for (auto [side, gradient] : {std::pair{step, &ahead}, std::pair{-step, &behind}}) {
    const Vector beside = site.function->Evaluate(site.x, u, side);
    if (Measure(beside, beside.all()).non_finite == beside.size()) return std::nullopt;
    *gradient = site.function->Vjp(Shifted(site.inputs(), site.x, u, side), v);
  }
  const double noticeable = kNoticeableJump * Measure(ahead, ahead.all()).rms;

  const Vector outside = Vector::Generate(u.size(), [&](int64_t i) {
    return std::max(
        {0.0, here[i] - std::max(ahead[i], behind[i]), std::min(ahead[i], behind[i]) - here[i]});
  });
  for (int n = 0; n < kMaxCandidates; ++n) {
    const int64_t i = Largest(outside);
    if (!(std::exchange(outside[i], 0) > noticeable)) break;
    const Vector one_input = u.Only({i, i + 1});
    Projector projector(site, one_input, SlopeAt(site, one_input, step));
    EntryResult result = LocateOutput(projector, one_input, v, {.rules = rules}, random);
    if (result.fault) return std::move(result.fault);
  }

  const Vector jump = Vector::Generate(u.size(), [&](int64_t i) {
    return std::abs(here[i] - ahead[i]) + std::abs(here[i] - behind[i]);
  });
  for (int n = 0; n < kMaxCandidates; ++n) {
    const int64_t i = Largest(jump);
    if (!(jump[i] > noticeable)) break;
    const Vector tied =
        Vector::Generate(u.size(), [&](int64_t k) { return site.x[k] == site.x[i] ? 1 : 0; });
    for (int64_t k = 0; k < u.size(); ++k) jump[k] *= 1 - tied[k];
    // Many functions have a kink at zero itself, so moving tied zeros together does not avoid one.
    if (site.x[i] == 0 || Dot(tied, tied, tied.all()).sum < 2) continue;
    Projector projector(site, tied, SlopeAt(site, tied, step));
    EntryResult result =
        LocateOutput(projector, tied, v, {.rules = rules, .ties_kept = true}, random);
    if (!result.fault) continue;
    result.fault->pattern = "These inputs are tied, and their gradients must add up to the slope.";
    return std::move(result.fault);
  }
  return std::nullopt;
}

}  // namespace gradgate::numeric
