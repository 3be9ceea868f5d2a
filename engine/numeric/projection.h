// Compares random projections of the analytic Jacobian with finite differences at one site, and
// records the resolution reached for each input tensor. Each pass can improve it. Not thread-safe.
#pragma once

#include <optional>
#include <vector>

#include "engine/numeric/projector.h"
#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

class ProjectionTest {
 public:
  // How long the steps are for each element.
  enum class Steps {
    kTypical,   // As its tensor's typical element.
    kRelative,  // As the element itself, for values that span many magnitudes.
    kUnit,      // 1, for values far smaller or larger than the function's features.
  };

  ProjectionTest(Site site, Rules rules, Random& random);

  // One projection over the input tensors whose resolution is coarser than `goal`. With `parts`,
  // the outputs are projected in that many groups, which costs that many calls of the derivative
  // and gives each group less noise.
  std::optional<Fault> Pass(Steps steps, double goal, int parts = 1);

  // The smallest error in one entry that would have been caught, over the gradient's typical size.
  double Resolution() const;
  int CountCoarserThan(double goal) const;

  // The largest gap seen, on the same scale.
  double error() const { return error_; }
  // Some outputs have kinks or jumps at the site, or some derivatives are not finite.
  bool special() const { return special_; }
  // How many elements of the derivative are not finite.
  int64_t not_finite() const { return not_finite_; }

 private:
  struct Sensitivity {
    // The smallest error that is caught and the typical entry, both as changes of an output when an
    // input changes by its own scale.
    double caught = kInfinity;
    double typical = 0;
    double relative() const { return caught > 0 ? caught / typical : 0; }
  };

  Vector DrawDirection(Steps steps, double goal);
  std::optional<Fault> MaskNonFinite(Projector& projector, Vector& u, Vector& v);
  void Record(Projector& projector, const Vector& u, double undetected, double gap);
  double ResolutionOf(size_t block) const;

  const Site site_;
  const Rules rules_;
  Random& random_;
  std::vector<double> scales_;
  std::vector<bool> drawn_;
  std::vector<Sensitivity> sensitivities_;
  std::optional<double> fixed_step_;
  double error_ = 0;
  // Half the largest analytic entry over the typical one, where float32's rounding of it matters.
  double peak_ = 1;
  bool special_ = false;
  int64_t not_finite_ = 0;
};

}  // namespace gradgate::numeric
