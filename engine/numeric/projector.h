// The gradient check's one measurement: the analytic v·J·u against the finite-difference one.
//   tolerance = 4.5·sqrt(Σ (v·bar)²) + rounding of the analytic value.
// The signs of v are random, so the errors within the bars add like the steps of a random walk.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "engine/numeric/function.h"
#include "engine/numeric/slope.h"

namespace gradgate::numeric {

// The size of a cotangent's elements before weighting. It is above 1, so that a backward that clips
// its gradient to [-1, 1] is caught.
inline constexpr double kCotangentSize = 4;

// A random cotangent, weighted so that each output tensor adds the same noise, and no output adds
// more than its tensor's Noise::cap.
Vector DrawCotangent(const Site& site, const Slope& slope, Random& random);

struct Gap {
  double analytic = 0;
  double measured = 0;
  double tolerance = 0;

  double size() const { return std::abs(analytic - measured); }
  bool significant() const { return !(size() <= tolerance); }
};

// Measures gaps at one step. It remembers the last slope and derivative, so that a change of u
// alone, or of v alone, costs only the calls that depend on it. Vectors are compared by address.
// Not thread-safe.
class Projector {
 public:
  // `slope` is along `u`.
  Projector(Site site, Vector u, Slope slope);

  const Site& site() const { return site_; }
  const Slope& SlopeAlong(const Vector& u);
  const Vector& AnalyticDerivative(const Vector& u, const Vector& v);
  Gap Measure(const Vector& u, const Vector& v);

  // The last analytic derivative measured, and its product with u (reverse) or v (forward), block
  // by block.
  const Vector& last_derivative() const { return derivative_; }
  const std::vector<Product>& products() const { return products_; }

 private:
  Site site_;
  Vector slope_key_;
  Slope slope_;
  Vector derivative_key_;
  Vector derivative_;
  std::vector<Product> products_;
};

}  // namespace gradgate::numeric
