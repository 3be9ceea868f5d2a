// Compares computed values with true ones, allowing for the rounding of a correct implementation.
// With u the unit roundoff and δ the change that a rounding-sized change of the inputs makes:
//   allowance = slack · (4u·|true| + 8·mean|δ| + 2·max|δ| + cancellation) + 6·σ.
// σ is the spread that rounding each operator's results gives, but at most 16 times the spread of
// δ. The mean is over the tensor and the maximum over draws. The terms are measured in that order,
// and only while some value is still outside, so values that agree closely cost no call. Not
// thread-safe.
#pragma once

#include <functional>
#include <optional>

#include "engine/numeric/function.h"
#include "engine/numeric/region.h"

namespace gradgate::numeric {

struct Deviation {
  int64_t position = 0;
  double actual = 0;
  double expected = 0;
  double allowance = 0;
  // How many elements of the same tensor are outside.
  int64_t count = 0;
};

class RoundingModel {
 public:
  // The values after changing each input i by the factor 1 + size·r[i], with r drawn from `seed`
  // and |r| < 1. All NaN if the subject refuses.
  using Sampler = std::function<Vector(uint64_t seed, double size)>;

  struct Options {
    // The epsilons of the computation that is measured, and of the one that gave the truth.
    double epsilon = kFloat64Epsilon;
    double truth_epsilon = kFloat64Epsilon;
    // The most elements that one sum can have.
    int64_t longest_sum = 1;
    // For each block, how large the terms that cancel in it are likely to be.
    std::vector<double> terms;
    // The checker chose the point, and may have made the function degenerate or saturated there.
    // Whatever cancellation it measures is then allowed.
    bool lenient = false;
    // The checker also chose extreme values, where saturation hides the cancellation from it.
    bool saturated = false;
    // Formulas for higher derivatives are not written to be stable. Only gross errors count.
    bool higher_order = false;
    // For each block, whether it may have been summed in its own 16 bits. May be empty.
    std::vector<bool> narrow_sums;
    // The truth is just another call, so nothing is sampled: that would allow whatever varies
    // between calls.
    bool repeat = false;
    // The change that an error of up to `roundoff` in each input and in each operator's results
    // makes. See Framework::RoundEachOperator. May be empty, or return nothing.
    std::function<Vector(uint64_t seed, double roundoff, int64_t longest_chain)> rounded;
    // What the subject claims: a fraction of the value plus the typical one, and an absolute error.
    double accuracy = 0;
    double negligible = 0;
    // The measured computation itself, whose noise counts if its type is float64.
    Sampler own;
  };

  // The formats of `blocks` are those of the values to be measured.
  RoundingModel(Blocks blocks, Vector truth, Sampler sampler, Options options, uint64_t seed);

  // The value of `range`, which is made of whole blocks, that is furthest outside its allowance.
  // True values that are not finite are skipped.
  std::optional<Deviation> Compare(const Vector& actual, Range range);

  // Where Compare found that block to be outside.
  std::vector<Region> WrongRegions(const Vector& actual, size_t block) const;

  // The largest difference over each tensor's typical size.
  double Error(const Vector& actual, Range range) const;

  // A difference above `bound` times the sum of the true value and its tensor's typical one, in
  // `allowance`. Rounding may explain it, but then it could as well hide a fault. What is left of
  // terms that cancel is not counted.
  std::optional<Deviation> BeyondBound(const Vector& actual, Range range, double bound) const;

  // The largest allowance, relative to that same sum.
  double Resolution(Range range);

 private:
  void Draw(int draws);
  void MeasureCancellation();
  void MeasureOperators();
  double Allowance(size_t block, int64_t position) const;
  bool Outside(const Vector& actual, size_t block, int64_t position) const;
  bool TrulyZero(size_t block) const;
  // The block's root mean square or, if it is truly zero, the size of the terms that cancel in it.
  double Typical(size_t block) const;
  std::optional<Deviation> Worst(const Vector& actual, size_t block) const;

  struct Spread {
    double mean = 0;     // The mean of |δ|.
    double largest = 0;  // The maximum of |δ|.
    double jumps = 0;    // Elements a draw moves far beyond the mean, as at a kink or a tie.
    double cancellation = 0;
    double summing = 0;
    double operators = 0;  // The mean of σ².
    double typical = 0;
    bool zero = false;
  };

  const Blocks blocks_;
  const Vector truth_;
  const Sampler sampler_;
  const Options options_;
  Random random_;
  double roundoff_;
  double slack_;
  // How many of the terms have been measured.
  int stage_ = 0;
  int draws_ = 0;
  std::vector<Spread> spreads_;
  // For each element, the maximum of |δ| over the draws.
  Vector envelope_;
  // For each element, σ². Empty until it is measured.
  Vector variance_;
};

}  // namespace gradgate::numeric
