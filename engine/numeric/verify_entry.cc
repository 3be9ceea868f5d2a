#include "engine/numeric/verify_entry.h"

#include <algorithm>
#include <cmath>

#include "engine/numeric/slope.h"

namespace gradgate::numeric {
namespace {

// Just above the error of rounding one constant to float32.
constexpr double kConstantRounding = 0.6 * kFloat32Epsilon;
// The rounding error of a value that is computed in a few operations.
constexpr double kRoundingInEpsilons = 4;
// The rounding errors of a sum's terms add up to at most this many standard deviations.
constexpr double kSumDeviations = 4;
// A measured kink is multiplied by this, since random directions see only a part of it.
constexpr double kKinkMargin = 4;
// Random draws for measuring noise or a kink. Large functions get fewer for a kink.
constexpr int kDraws = 6;
constexpr int kDrawsIfLarge = 2;

Product AnalyticSlope(const Site& site, const Vector& u, const Vector& v) {
  const Vector& other = site.reverse() ? u : v;
  return Dot(site.AnalyticDerivative(u, v), other, other.all());
}

// Changes each input by a random fraction of itself.
Vector RelativeDirection(const Site& site, Random& random) {
  const Vector r = random.Signed(site.x.size(), 1);
  return Vector::Generate(
      r.size(), [&](int64_t i) { return std::isfinite(site.x[i]) ? r[i] * site.x[i] : 0; });
}

// A derivative is only as exact as the function's largest outputs, which matters where it
// saturates. Second differences show whether those are computed in float32.
double SaturationError(const Site& site, const Vector& u, const Vector& v, Random& random) {
  // The step is four float32 roundings. In float64, its second difference is far below
  // kFloat64Noise.
  constexpr double kLeastStep = 0x1p-21;
  constexpr double kFloat64Noise = 0x1p-30;
  // The function computes in float32 if more than one output in this many looks so.
  constexpr int64_t kOutputsPerNoisyOne = 20;
  const Vector along = RelativeDirection(site, random);
  const double step = std::max(kLeastStep, kRoundingInEpsilons * site.epsilon());
  const Vector ahead = site.function->Evaluate(site.x, along, step);
  const Vector behind = site.function->Evaluate(site.x, along, -step);
  int64_t moved = 0, noisy = 0;
  for (int64_t j = 0; j < site.y.size(); ++j) {
    moved += ahead[j] != behind[j] ? 1 : 0;
    const bool rough =
        std::abs(ahead[j] + behind[j] - 2 * site.y[j]) > kFloat64Noise * std::abs(site.y[j]);
    noisy += ahead[j] != behind[j] && (rough || ahead[j] == static_cast<float>(ahead[j])) ? 1 : 0;
  }
  const double epsilon = kOutputsPerNoisyOne * noisy > moved ? kFloat32Epsilon : kFloat64Epsilon;
  double outputs = 0, inputs = 0;
  for (const Block& block : site.outputs())
    outputs += Measure(site.y, block).largest * std::sqrt(Dot(v, v, block).sum);
  for (const Block& block : site.inputs())
    inputs += std::sqrt(Dot(u, u, block).sum) / std::min(1.0, ScaleOf(site.x, block));
  return kRoundingInEpsilons * epsilon * outputs * inputs;
}

// The size that v·J·u would have if its entries were the derivative's typical ones.
double TypicalSlope(const Site& site, const Vector& u, const Vector& v, Random& random) {
  const Vector dense = random.Signed(v.size(), Measure(v, v.all()).largest);
  const Vector wide = random.Signed(u.size(), Measure(u, u.all()).largest);
  const Vector whole = site.AnalyticDerivative(wide, dense);
  const Vector& other = site.reverse() ? u : v;
  return Measure(whole, whole.all()).rms * std::sqrt(Dot(other, other, other.all()).sum);
}

// The analytic derivative's own rounding noise, from second differences over changes just large
// enough to round differently in float32. It is capped, so that an erratic derivative still fails.
// Returns 0 without measuring if the cap is less than `excess`, the error that is left to explain.
double AnalyticNoise(const Site& site, const Vector& u, const Vector& v, double analytic,
                     double excess, Random& random) {
  constexpr double kCapInEpsilons = 64;
  // Eight float32 roundings. It doubles with each draw.
  constexpr double kFirstStep = 0x1p-20;
  // The largest of a few draws underestimates the largest possible noise.
  constexpr double kNoiseMargin = 3;
  const double epsilon = site.epsilon();
  const double cap =
      kCapInEpsilons * std::max(epsilon, kFloat32Epsilon) * TypicalSlope(site, u, v, random);
  if (excess > cap) return 0;
  double noise = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const double step = std::max(std::ldexp(kFirstStep, draw), 2 * epsilon);
    const Vector along = RelativeDirection(site, random);
    const double share = random.Signed(1, 1)[0];
    double second = -2 * analytic;
    for (const double side : {step, -step}) {
      Site moved = site;
      moved.x = Shifted(site.inputs(), site.x, along, side);
      const double factor = 1 + side * share;
      const auto scaled = [&](const Vector& w) {
        return Vector::Generate(w.size(), [&](int64_t i) { return w[i] * factor; });
      };
      second +=
          AnalyticSlope(moved, site.reverse() ? u : scaled(u), site.reverse() ? scaled(v) : v).sum /
          factor;
    }
    if (std::isfinite(second)) noise = std::max(noise, std::abs(second));
  }
  return std::min(kNoiseMargin * noise, cap);
}

// How far v·f is from being differentiable in the inputs that `held` leaves at zero: its one-sided
// slopes along a, b and −(a + b) add up to zero only if it is.
double KinkSize(const Site& site, const Vector& held, const Vector& v, Random& random) {
  const auto slope = [&](const Vector& along, double step) {
    const auto at = [&](double t) {
      return Dot(site.function->Evaluate(site.x, along, t), v, v.all()).sum;
    };
    return (4 * at(step) - at(2 * step) - 3 * Dot(site.y, v, v.all()).sum) / (2 * step);
  };
  double size = 0;
  // A draw can miss a tie of a few inputs by chance.
  for (int draw = 0; draw < (site.x.size() < kLargeSize ? kDraws : kDrawsIfLarge); ++draw) {
    const Vector a = site.DrawDirection(random), b = site.DrawDirection(random);
    for (int64_t i = 0; i < held.size(); ++i) {
      if (held[i] != 0) a[i] = b[i] = 0;
    }
    const Vector back = Vector::Generate(a.size(), [&](int64_t i) { return -a[i] - b[i]; });
    const auto excess = [&](double step) {
      return slope(a, step) + slope(b, step) + slope(back, step);
    };
    // A kink is as large at every step. Noise and curvature are not.
    constexpr double kStepRatio = 4;
    constexpr double kSameSize = 1.0 / 16;
    const double near = excess(FirstStep(site) / kStepRatio), far = excess(FirstStep(site));
    if (!std::isfinite(near + far)) return kInfinity;
    if (std::abs(near - far) < std::abs(far) * kSameSize) size = std::max(size, std::abs(far));
  }
  return size;
}

// The longest step over which the analytic slope stays on one piece of the function: it does not
// jump by `gap`. Infinite if every step that the sweep relied on does. Also if none does, as when
// the derivative is wrong at just this point.
double StepWithinPiece(const Site& site, const Vector& u, const Vector& v, const StepSweep& sweep,
                       double analytic, double gap) {
  // A second difference of the slope below this fraction of the slope is taken for curvature.
  constexpr double kLeastJump = 0x1p-6;
  const double relied_on = std::max({sweep.central().step, sweep.left().step, sweep.right().step});
  const auto slope_at = [&](double step) {
    Site moved = site;
    moved.x = Shifted(site.inputs(), site.x, u, step);
    const Vector there = site.function->Evaluate(site.x, u, step);
    const bool refused = Measure(there, there.all()).non_finite == there.size();
    return refused ? analytic : AnalyticSlope(moved, u, v).sum;
  };
  bool crossed = false;
  for (const Estimate& estimate : sweep.centrals()) {
    if (estimate.step > relied_on) continue;
    const double ahead = slope_at(2 * estimate.step), behind = slope_at(-2 * estimate.step);
    const double size = std::max({std::abs(ahead), std::abs(behind), std::abs(analytic)});
    if (std::abs(ahead + behind - 2 * analytic) < std::max(gap, kLeastJump * size))
      return crossed ? estimate.step : kInfinity;
    crossed = true;
  }
  return kInfinity;
}

// The site with the inputs that equal input `i` moved slightly apart. Nothing if there are none, or
// if they are zeros, which a fault may need.
std::optional<Site> WithTiesBroken(const Site& site, int64_t i, Random& random) {
  constexpr double kDistance = 0x1p-20;
  if (site.x[i] == 0 || std::ranges::count(site.x, site.x[i]) == 1) return std::nullopt;
  const Vector along = RelativeDirection(site, random);
  for (int64_t k = 0; k < along.size(); ++k) along[k] *= k != i && site.x[k] == site.x[i] ? 1 : 0;
  const double step = std::max(kDistance, kRoundingInEpsilons * CoarsestEpsilon(site.inputs()));
  return Site{site.function, site.direction, Shifted(site.inputs(), site.x, along, step),
              site.function->Evaluate(site.x, along, step)};
}

std::pair<int64_t, int64_t> FirstAndCount(const Vector& vector) {
  const auto set = [](double element) { return element != 0; };
  return {std::ranges::find_if(vector, set) - vector.begin(), std::ranges::count_if(vector, set)};
}

double UnitOf(const Fault& fault) {
  return (fault.inputs_involved == 1 ? fault.u[fault.input] : 1) *
         (fault.outputs_involved == 1 ? fault.v[fault.output] : 1);
}

}  // namespace

Fault FaultAlong(const Site& site, const Vector& u, const Vector& v, double analytic,
                 double measured, double bar) {
  Fault fault{.x = site.x, .u = u, .v = v};
  std::tie(fault.input, fault.inputs_involved) = FirstAndCount(u);
  std::tie(fault.output, fault.outputs_involved) = FirstAndCount(v);
  const double unit = UnitOf(fault);
  // Adding zero turns −0 into 0.
  fault.analytic = analytic / unit + 0.0;
  fault.measured = measured / unit + 0.0;
  fault.bar = bar / std::abs(unit);
  return fault;
}

EntryResult VerifyEntry(const Site& site, Vector u, const Vector& v, const EntryOptions& options,
                        Random& random) {
  const auto [first, inputs_moved] = FirstAndCount(u);
  if (inputs_moved == 0 || FirstAndCount(v).second == 0) return {};
  if (inputs_moved == 1) {
    // The sweep's smallest step shrinks with a small input, so starting with a large step loses
    // nothing.
    u = u.Only({first, first + 1});
    const double scale =
        std::max(ScaleOf(site.x, BlockAt(site.inputs(), first)), std::abs(site.x[first]));
    u[first] = std::copysign(std::max(std::abs(u[first]), scale), u[first]);
  }
  const Product analytic = AnalyticSlope(site, u, v);
  const StepSweep sweep(site, u, v, options.background, options.longest_step);
  // Along several inputs at once, a correct subgradient need not lie between the one-sided slopes.
  if (sweep.kinked() && (options.rules.kinks == Kinks::kSkipped || inputs_moved > 1)) return {};

  const auto [middle, radius] = sweep.Allowed();
  const double epsilon = site.epsilon();
  const double size =
      std::max(std::abs(analytic.sum),
               inputs_moved > 1 ? kSumDeviations * std::sqrt(analytic.term_squares) : 0);
  double excess = std::abs(analytic.sum - middle) - radius -
                  std::max(kConstantRounding, kRoundingInEpsilons * epsilon) * size;
  excess -= options.rules.negligible * std::sqrt(Dot(u, u, u.all()).sum * Dot(v, v, v.all()).sum);
  if (excess > 0 && options.rules.accuracy > 0)
    excess -= options.rules.accuracy * (size + TypicalSlope(site, u, v, random));
  if (!(excess > 0)) return {};
  if (const std::optional<Estimate> plateau = sweep.PlateauAt(analytic.sum)) {
    return {.step = plateau->step};
  }
  excess -=
      AnalyticNoise(site, u, v, analytic.sum, excess, random) + SaturationError(site, u, v, random);
  if (excess > 0 && !options.ties_kept) {
    const double kink = KinkSize(site, inputs_moved == 1 ? u : Vector(), v, random);
    excess -= inputs_moved > 1 && kink > 0 ? kInfinity : kKinkMargin * kink;
  }
  if (!(excess > 0)) return {};
  // In the middle of a three-way tie, both one-sided slopes agree and a right gradient differs.
  if (inputs_moved == 1 && !options.ties_kept && !sweep.kinked()) {
    EntryOptions apart = options;
    apart.ties_kept = true;
    const std::optional<Site> untied = WithTiesBroken(site, first, random);
    if (untied && !VerifyEntry(*untied, u, v, apart, random).fault) return {};
  }
  if (options.longest_step == kInfinity) {
    EntryOptions nearer = options;
    nearer.longest_step =
        StepWithinPiece(site, u, v, sweep, analytic.sum, std::abs(analytic.sum - middle) / 2);
    if (nearer.longest_step < kInfinity) return VerifyEntry(site, u, v, nearer, random);
  }
  Fault fault = FaultAlong(site, u, v, analytic.sum, middle, radius);
  fault.kinked = sweep.kinked();
  for (const Estimate& estimate : sweep.centrals()) {
    const double unit = UnitOf(fault);
    fault.estimates.push_back({estimate.slope / unit, estimate.error / std::abs(unit),
                               estimate.step * (inputs_moved == 1 ? std::abs(u[first]) : 1)});
  }
  return {.fault = std::move(fault)};
}

}  // namespace gradgate::numeric
