// Estimates J·u from the function at 0, ±h and ±2h along u. With D(h) the central difference and Δ⁴
// the fourth difference:
//   slope = (4·D(h) − D(2h)) / 3,   bar = |D(h) − D(2h)| + |Δ⁴| / 4h + epsilon·|y| / h.
// The first term is the truncation error. The second is the function's measured noise, and is as
// large as the slope itself at a kink. Keeps no state between calls.
#pragma once

#include <cmath>
#include <vector>

#include "engine/numeric/function.h"

namespace gradgate::numeric {

// One output's changes at −2h, −h, +h and +2h.
struct Stencil {
  double minus2, minus1, plus1, plus2;

  double Slope(double step) const {
    return (8 * (plus1 - minus1) - (plus2 - minus2)) * (1 / (12 * step));
  }
  double Bar(double step) const {
    return (std::abs(2 * (plus1 - minus1) - (plus2 - minus2)) +
            std::abs(plus2 + minus2 - 4 * (plus1 + minus1))) *
           (0.25 / step);
  }
};

// The bars of one output tensor.
struct Noise {
  // Bars above this are outliers, which get less weight in a cotangent so that they do not hide
  // errors in other outputs.
  double cap = 0;
  // Root mean squares of the bars, cut at the cap, and of the slopes that they belong to.
  double bar = 0;
  double slope = 0;
  // Root mean square of the part of the bars that rounding the outputs accounts for.
  double rounding = 0;
  // Outliers that a large slope does not explain: kinks, jumps, edges of the domain. `roughness` is
  // by what factor the worst exceeds its allowance.
  int64_t rough = 0;
  double roughness = 1;
  // Outputs that are finite at the site, and those that the steps changed.
  int64_t finite = 0;
  int64_t moved = 0;

  // A stated resolution may leave out one output in this many.
  static constexpr int64_t kOutputsPerRoughOne = 500;
  bool TooRough() const { return rough * kOutputsPerRoughOne > finite; }
};

struct Slope {
  double step = 0;
  // Where the function is not finite, the value is 0 and the bar infinite.
  Vector value;
  Vector bar;
  std::vector<Noise> noise;  // For each output block.
};

// Four calls.
Slope SlopeAt(const Site& site, const Vector& u, double step);

// What is known of v·f from moving all inputs at once. Moving a single input may not show it.
struct Background {
  // Its rounding error.
  double noise = 0;
  // How large the terms of its slope are at most, if that is known to be less than 1.
  double scale = 1;
};
Background BackgroundOf(const Site& site, const Slope& dense, const Vector& v);

// The step at which truncation and rounding balance, for a function that is as exact as its types.
double FirstStep(const Site& site);

// Moves the step from FirstStep until the bars are small enough or stop shrinking.
Slope AdaptiveSlope(const Site& site, const Vector& u);

}  // namespace gradgate::numeric
