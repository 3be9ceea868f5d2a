// An accurate estimate of one slope, d/dt v·f(x + t·u) at 0, from about seventy calls. It takes
// central and one-sided differences at each step size from 1/8 down to the limit of the input's
// type. The error of each difference is how far it is from those at the neighbouring steps, and at
// least the noise seen at smaller steps. The difference with the least error is the estimate.
//
// The constructor makes all the calls. The object is immutable afterwards.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "engine/numeric/function.h"
#include "engine/numeric/slope.h"

namespace gradgate::numeric {

struct Estimate {
  // The error bar is this wide because `error` is itself a noisy estimate.
  static constexpr double kErrorsPerBar = 4;
  double slope = 0;
  double error = kInfinity;
  double step = 0;
  // The function did not change at all.
  bool flat = false;

  // How far from `slope` the true slope can be.
  double bar() const { return kErrorsPerBar * error; }
};

class StepSweep {
 public:
  // Steps over `longest_step` are no evidence.
  StepSweep(const Site& site, const Vector& u, const Vector& v, const Background& background = {},
            double longest_step = kInfinity);

  const Estimate& central() const { return central_; }
  // One for each step, the largest first.
  std::span<const Estimate> centrals() const { return {estimates_.data(), steps_}; }
  const Estimate& left() const { return left_; }
  const Estimate& right() const { return right_; }

  // The one-sided slopes differ, or one of them is not known.
  bool kinked() const;

  // The values that a correct derivative may have: around the central one, or between the one-sided
  // ones.
  struct Interval {
    double middle;
    double radius;
  };
  Interval Allowed() const;

  // A function can have one slope at large steps and another at small ones, as when it rounds
  // inside. Finds a step at which the slope equals `analytic` and clearly differs from the best
  // estimate.
  std::optional<Estimate> PlateauAt(double analytic) const;

 private:
  // The central estimates, and after them some one-sided ones.
  std::vector<Estimate> estimates_;
  size_t steps_ = 0;
  Estimate central_, left_, right_;
};

}  // namespace gradgate::numeric
