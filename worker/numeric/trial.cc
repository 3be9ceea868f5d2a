#include "worker/numeric/trial.h"

#include <algorithm>
#include <cmath>

#include "worker/numeric/ladder.h"
#include "worker/numeric/slope.h"

namespace gradgate::numeric {
namespace {

// Just above the error of rounding one constant to float32.
constexpr double kConstantRounding = 0.6 * kFloat32Epsilon;
constexpr int kDraws = 3;

Product Claimed(const Site& site, const Vector& u, const Vector& v) {
  const Vector& other = site.reverse() ? u : v;
  return Dot(site.Claim(u, v), other, other.all());
}

// The claim's own rounding noise, from second differences over changes just large enough to round
// differently in float32. Capped, so that a claim that is simply erratic is not excused by it.
double ClaimNoise(const Site& site, const Vector& u, const Vector& v, double claimed,
                  Random& random) {
  const double epsilon = site.epsilon();
  const double step = std::max(0x1p-20, 2 * epsilon);
  double noise = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Vector r = random.Signed(site.x.size(), 1);
    const Vector along = Vector::Generate(
        r.size(), [&](int64_t i) { return std::isfinite(site.x[i]) ? r[i] * site.x[i] : 0; });
    double second = -2 * claimed;
    for (const double side : {step, -step}) {
      Site moved = site;
      moved.x = Shifted(site.inputs(), site.x, along, side);
      const double factor = 1 + side * r[0];
      const auto scaled = [&](const Vector& w) {
        return Vector::Generate(w.size(), [&](int64_t i) { return w[i] * factor; });
      };
      second += Claimed(moved, site.reverse() ? u : scaled(u), site.reverse() ? scaled(v) : v).sum /
                factor;
    }
    if (std::isfinite(second)) noise = std::max(noise, std::abs(second));
  }
  const Vector dense = random.Signed(v.size(), Measure(v, v.all()).largest);
  const Vector wide = random.Signed(u.size(), Measure(u, u.all()).largest);
  const Vector whole = site.Claim(wide, dense);
  const Vector& other = site.reverse() ? u : v;
  const double scale =
      Measure(whole, whole.all()).rms * std::sqrt(Dot(other, other, other.all()).sum);
  return std::min(3 * noise, 64 * std::max(epsilon, kFloat32Epsilon) * scale);
}

// How far v·f is from being differentiable in the inputs that `held` leaves at zero: its one-sided
// slopes along a, b and −(a + b) add up to zero only if it is.
double KinkSize(const Site& site, const Vector& held, const Vector& v, Random& random) {
  const double step = FirstStep(site);
  const auto slope = [&](const Vector& along) {
    const auto at = [&](double t) {
      return Dot(site.function->Evaluate(site.x, along, t), v, v.all()).sum;
    };
    return (4 * at(step) - at(2 * step) - 3 * Dot(site.y, v, v.all()).sum) / (2 * step);
  };
  double size = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Vector a = site.DrawDirection(random), b = site.DrawDirection(random);
    for (int64_t i = 0; i < held.size(); ++i) {
      if (held[i] != 0) a[i] = b[i] = 0;
    }
    const Vector back = Vector::Generate(a.size(), [&](int64_t i) { return -a[i] - b[i]; });
    const double slope_a = slope(a), slope_b = slope(b);
    const double excess = std::abs(slope_a + slope_b + slope(back));
    if (!std::isfinite(excess)) return kInfinity;
    // Less than this is noise or curvature, which the ladder has accounted for.
    if (excess > 0x1p-5 * (std::abs(slope_a) + std::abs(slope_b))) size = std::max(size, excess);
  }
  return size;
}

std::pair<int64_t, int64_t> FirstAndCount(const Vector& vector) {
  const auto set = [](double element) { return element != 0; };
  return {std::ranges::find_if(vector, set) - vector.begin(), std::ranges::count_if(vector, set)};
}

}  // namespace

Fault FaultAlong(const Site& site, const Vector& u, const Vector& v, double claimed,
                 double measured, double bar) {
  Fault fault{.x = site.x, .u = u, .v = v};
  std::tie(fault.input, fault.inputs_involved) = FirstAndCount(u);
  std::tie(fault.output, fault.outputs_involved) = FirstAndCount(v);
  const double unit = (fault.inputs_involved == 1 ? u[fault.input] : 1) *
                      (fault.outputs_involved == 1 ? v[fault.output] : 1);
  // Adding zero turns −0 into 0.
  fault.claimed = claimed / unit + 0.0;
  fault.measured = measured / unit + 0.0;
  fault.bar = bar / std::abs(unit);
  return fault;
}

Ruling Try(const Site& site, const Vector& u, const Vector& v, const TrialOptions& options,
           Random& random) {
  const int64_t inputs_moved = FirstAndCount(u).second;
  if (inputs_moved == 0 || FirstAndCount(v).second == 0) return {};
  const Product claimed = Claimed(site, u, v);
  const Ladder ladder(site, u, v, options.noise);
  // Along several inputs at once, a right subgradient need not lie between the one-sided slopes.
  if (ladder.kinked() && (options.kinks == Kinks::kExcused || inputs_moved > 1)) return {};

  const auto [middle, radius] = ladder.Allowed();
  const double epsilon = site.epsilon();
  const double size =
      std::max(std::abs(claimed.sum), inputs_moved > 1 ? 4 * std::sqrt(claimed.term_squares) : 0);
  double excess =
      std::abs(claimed.sum - middle) - radius - std::max(kConstantRounding, 4 * epsilon) * size;
  if (!(excess > 0)) return {};
  if (const std::optional<Estimate> plateau = ladder.PlateauAt(claimed.sum)) {
    return {.step = plateau->step};
  }
  excess -= ClaimNoise(site, u, v, claimed.sum, random);
  if (excess > 0 && !options.ties_kept) {
    excess -= 4 * KinkSize(site, inputs_moved == 1 ? u : Vector(), v, random);
  }
  if (!(excess > 0)) return {};
  Fault fault = FaultAlong(site, u, v, claimed.sum, middle, radius);
  fault.kinked = ladder.kinked();
  return {.fault = std::move(fault)};
}

}  // namespace gradgate::numeric
