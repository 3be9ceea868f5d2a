#include "engine/numeric/projection.h"

#include <algorithm>

#include "engine/numeric/locate.h"
#include "engine/numeric/special_points.h"

namespace gradgate::numeric {
namespace {

// If VerifyEntry finds no fault behind a gap, a new projection is drawn. After this many draws the
// gap is taken to be noise.
constexpr int kDraws = 2;
// The search is then sure to find only an error that is this many times that gap.
constexpr double kUnexplainedGapMargin = 3;
// VerifyEntry accepts float32's rounding of an entry, so no resolution is finer than this.
constexpr double kFinestResolution = 2 * kFloat32Epsilon;
// At a resolution finer than this, that rounding of the largest entry is what limits it.
constexpr double kLimitedByRounding = kFloat32Epsilon * 16;
// A gradient this small against the function's scale counts as zero. In a narrow type, so does one
// of this many epsilons.
constexpr double kNegligible = 1e-4;
constexpr double kNegligibleInEpsilons = 16;
// At a resolution finer than this, a gradient can be told from zero.
constexpr double kResolved = 0.25;
// Bars above this fraction of the slopes suggest kinks or jumps.
constexpr double kSmoothBarPerSlope = 0x1p-8;

}  // namespace

ProjectionTest::ProjectionTest(Site site, Rules rules, Random& random)
    : site_(std::move(site)),
      rules_(rules),
      random_(random),
      drawn_(site_.inputs().size()),
      sensitivities_(site_.inputs().size()) {
  for (const Block& block : site_.inputs()) {
    // An empty tensor has no entry to miss.
    if (block.size() == 0) sensitivities_[scales_.size()].caught = 0;
    scales_.push_back(ScaleOf(site_.x, block));
  }
}

Vector ProjectionTest::DrawDirection(Steps steps, double goal) {
  Vector u(site_.x.size());
  for (size_t b = 0; b < sensitivities_.size(); ++b) {
    const Block& block = site_.inputs()[b];
    drawn_[b] = sensitivities_[b].relative() > goal;
    random_.FillSigned(u, block, !drawn_[b] ? 0 : steps == Steps::kTypical ? scales_[b] : 1);
    for (int64_t i = block.begin; steps == Steps::kRelative && i < block.end; ++i) {
      u[i] *= std::isnormal(site_.x[i]) ? std::abs(site_.x[i]) : scales_[b];
    }
  }
  return u;
}

std::optional<Fault> ProjectionTest::Pass(Steps steps, double goal, int parts) {
  for (int draw = 1;; ++draw) {
    Vector u = DrawDirection(steps, goal);
    Projector projector(site_, u,
                        fixed_step_ ? SlopeAt(site_, u, *fixed_step_) : AdaptiveSlope(site_, u));
    Vector v = DrawCotangent(site_, projector.SlopeAlong(u), random_);
    Gap whole = projector.Measure(u, v);
    if (!std::isfinite(whole.analytic)) {
      if (auto fault = MaskNonFinite(projector, u, v)) return fault;
      whole = projector.Measure(u, v);
    }

    Gap worst = whole;
    Vector worst_v = v;
    double undetected = whole.tolerance + whole.size();
    if (parts > 1 && !whole.significant()) {
      undetected = 0;
      for (int part = 0; part < parts && !worst.significant(); ++part) {
        worst_v = v.Only({v.size() * part / parts, v.size() * (part + 1) / parts});
        worst = projector.Measure(u, worst_v);
        undetected = std::max(undetected, worst.tolerance + worst.size());
      }
      projector.Measure(u, v);
    }
    const double ignored = rules_.skip_negligible_gaps
                               ? rules_.negligible * kCotangentSize * Measure(u, u.all()).rms
                               : 0;
    if (worst.significant() && std::isfinite(worst.size()) && worst.size() > ignored) {
      Projector searcher = projector;
      EntryResult result = Locate(searcher, u, worst_v, rules_, random_);
      if (result.fault) return std::move(result.fault);
      if (result.step) fixed_step_ = result.step;
      if (draw < kDraws && !rules_.skip_negligible_gaps) continue;
      undetected = whole.tolerance + kUnexplainedGapMargin * std::max(whole.size(), worst.size());
      special_ = true;
    }
    Record(projector, u, undetected, whole.size());
    return std::nullopt;
  }
}

std::optional<Fault> ProjectionTest::MaskNonFinite(Projector& projector, Vector& u, Vector& v) {
  special_ = true;
  const Vector derivative = projector.AnalyticDerivative(u, v);
  if (auto fault = VerifyNonFinite(site_, derivative, rules_, random_)) return fault;
  not_finite_ = Measure(derivative, derivative.all()).non_finite;
  Vector& masked = site_.reverse() ? u : v;
  masked = Vector::Generate(
      derivative.size(), [&](int64_t k) { return std::isfinite(derivative[k]) ? masked[k] : 0; });
  if (site_.reverse()) {
    projector = Projector(site_, u, AdaptiveSlope(site_, u));
    v = DrawCotangent(site_, projector.SlopeAlong(u), random_);
  }
  return std::nullopt;
}

void ProjectionTest::Record(Projector& projector, const Vector& u, double undetected, double gap) {
  const Slope& slope = projector.SlopeAlong(u);
  double roughness = 1, slope_squares = 0;
  int64_t finite = 0;
  for (const Noise& noise : slope.noise) {
    if (noise.TooRough()) roughness = std::max(roughness, noise.roughness);
    special_ |=
        noise.TooRough() || (noise.moved > 0 && noise.bar > kSmoothBarPerSlope * noise.slope);
    finite += noise.finite;
  }
  if (finite == 0 || !std::isfinite(undetected * roughness)) return;
  if (!site_.reverse()) {
    for (const Product& product : projector.products()) slope_squares += product.term_squares;
  }
  for (size_t b = 0; b < sensitivities_.size(); ++b) {
    const Block& block = site_.inputs()[b];
    if (!drawn_[b]) continue;
    // All in units of the projection: what one entry of typical size adds to it, at the least.
    const double terms =
        site_.reverse() ? projector.products()[b].term_squares / static_cast<double>(block.size())
                        : slope_squares / static_cast<double>(u.size());
    const double moved = site_.reverse() && special_ ? Dot(u, u, block).sum : 1;
    if (moved == 0) continue;
    // An element of u or v is at least half the largest, and 0.66 of their root mean square.
    constexpr double kLeast = 0.66 * 0.66;
    const Sensitivity sensitivity{undetected * roughness / (kLeast * kCotangentSize),
                                  std::sqrt(terms) / kCotangentSize};
    if (sensitivity.relative() < sensitivities_[b].relative() ||
        (sensitivity.relative() > 1 && sensitivities_[b].relative() > 1 &&
         sensitivity.caught < sensitivities_[b].caught)) {
      sensitivities_[b] = sensitivity;
    }
    if (site_.reverse() && sensitivity.relative() < kLimitedByRounding) {
      const Magnitude derivative = Measure(projector.last_derivative(), block);
      if (derivative.rms > 0) peak_ = std::max(peak_, derivative.largest / derivative.rms / 2);
    }
    if (sensitivity.relative() < 1)
      error_ = std::max(error_, gap / std::sqrt(terms + std::numeric_limits<double>::min()));
  }
}

double ProjectionTest::ResolutionOf(size_t block) const {
  const Sensitivity& sensitivity = sensitivities_[block];
  if (sensitivity.relative() < kResolved) return sensitivity.relative();
  // The gradient cannot be told from zero. If it is negligible, measure by the function's scale:
  // that of its other gradients, or of a mean over the inputs.
  double scale =
      std::min(1.0, static_cast<double>(site_.y.size()) / static_cast<double>(site_.x.size()));
  if (sensitivity.typical == 0) scale = std::max(scale, Measure(site_.y, site_.y.all()).rms);
  for (const Sensitivity& other : sensitivities_) {
    if (other.relative() < kResolved) scale = std::max(scale, other.typical);
  }
  const double negligible = std::max(kNegligible, kNegligibleInEpsilons * site_.epsilon());
  return sensitivity.typical <= negligible * scale ? sensitivity.caught / scale
                                                   : sensitivity.relative();
}

double ProjectionTest::Resolution() const {
  double resolution = 0;
  for (size_t b = 0; b < sensitivities_.size(); ++b)
    resolution = std::max(resolution, ResolutionOf(b));
  return resolution + (kFinestResolution + 2 * rules_.accuracy) * peak_;
}

int ProjectionTest::CountCoarserThan(double goal) const {
  return static_cast<int>(std::ranges::count_if(
      sensitivities_,
      [&](const Sensitivity& sensitivity) { return sensitivity.relative() > goal; }));
}

}  // namespace gradgate::numeric
