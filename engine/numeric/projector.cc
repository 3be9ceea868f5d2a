#include "engine/numeric/projector.h"

#include <algorithm>

namespace gradgate::numeric {
namespace {

// In standard deviations, if each error were as large as its bar: 7 false alarms in a million.
constexpr double kDeviations = 4.5;
// The analytic derivative's own rounding error, in epsilons of its terms.
constexpr double kAnalyticRoundings = 4;

GRADGATE_VECTORISED void WeighDown(double* v, const double* bar, Range range, double cap) {
#pragma omp simd
  for (int64_t j = range.begin; j < range.end; ++j) {
    const double weight = cap / bar[j];
    v[j] *= bar[j] > cap ? weight : 1;
  }
}

}  // namespace

Vector DrawCotangent(const Site& site, const Slope& slope, Random& random) {
  double least = kInfinity;
  for (const Noise& noise : slope.noise) {
    if (noise.bar > 0) least = std::min(least, noise.bar);
  }
  Vector v(site.y.size());
  for (size_t b = 0; b < slope.noise.size(); ++b) {
    const Block& block = site.outputs()[b];
    const Noise& noise = slope.noise[b];
    // The weight must survive rounding to the output's type.
    const double weight =
        noise.bar > 0 ? std::max(least / noise.bar, std::sqrt(block.format.tiny)) : 1;
    random.FillSigned(v, block, kCotangentSize * weight);
    WeighDown(v.data(), slope.bar.data(), block, noise.cap);
  }
  return v;
}

Projector::Projector(Site site, Vector u, Slope slope)
    : site_(std::move(site)), slope_key_(std::move(u)), slope_(std::move(slope)) {}

const Slope& Projector::SlopeAlong(const Vector& u) {
  if (u.data() != slope_key_.data()) {
    slope_ = SlopeAt(site_, u, slope_.step);
    slope_key_ = u;
  }
  return slope_;
}

const Vector& Projector::AnalyticDerivative(const Vector& u, const Vector& v) {
  const Vector& key = site_.reverse() ? v : u;
  if (key.data() != derivative_key_.data()) {
    derivative_ = site_.AnalyticDerivative(u, v);
    derivative_key_ = key;
  }
  return derivative_;
}

Gap Projector::Measure(const Vector& u, const Vector& v) {
  const Slope& slope = SlopeAlong(u);
  const Vector& derivative = AnalyticDerivative(u, v);
  Product analytic;
  products_.clear();
  for (const Block& block : site_.reverse() ? site_.inputs() : site_.outputs()) {
    analytic += products_.emplace_back(Dot(derivative, site_.reverse() ? u : v, block));
  }
  const double epsilon = site_.epsilon();
  return {.analytic = analytic.sum,
          .measured = Dot(slope.value, v, v.all()).sum,
          .tolerance = kDeviations * std::sqrt(Dot(slope.bar, v, v.all()).term_squares) +
                       kAnalyticRoundings * epsilon * std::sqrt(analytic.term_squares)};
}

}  // namespace gradgate::numeric
