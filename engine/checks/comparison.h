// Holds the outputs and derivatives of one computation against another's, element by element,
// allowing for rounding as numeric::Yardstick does. Not thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/checks/finding.h"
#include "engine/checks/point.h"
#include "engine/numeric/yardstick.h"

namespace gradgate {

class Comparison {
 public:
  using Vector = numeric::Vector;
  enum class Part { kOutputs, kDerivatives };

  // What is compared. With no direction, outputs only.
  struct Sample {
    Vector x;
    std::optional<numeric::Direction> direction;
    // The cotangent or the tangent.
    Vector w;
    // Only another call is compared with it, and must agree closely.
    bool repeat = false;
  };

  // At the point's own values, with a random w that the subject's types hold exactly.
  static Sample SampleAt(Point& point, std::optional<numeric::Direction> direction,
                         numeric::Random& random);

  // The same, at values a few roundings away.
  static Sample SampleNear(Point& point, std::optional<numeric::Direction> direction,
                           numeric::Random& random);

  // `truth` may be the point's subject itself. `peer` gives a sound implementation in the subject's
  // types, or null.
  Comparison(Point& point, Evaluator& truth, Sample sample, uint64_t seed,
             const std::function<Evaluator*()>& peer = nullptr);
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  const Sample& sample() const { return sample_; }

  // The subject's outputs and derivatives in one vector: from a plain call, or from those given.
  Vector Observe() { return Observe(subject_, sample_); }
  Vector Join(const Tensors& outputs, const Tensors& derivatives) const;

  // A failure reads "output[3] is 1 <ours>, but 2 ± 0.1 <theirs>".
  Finding Judge(const Vector& observed, Part part, const std::string& ours,
                const std::string& theirs);
  double Resolution(Part part) { return yardstick_.Resolution(RangeOf(part)); }

 private:
  numeric::Blocks DescribeBlocks() const;
  numeric::Yardstick::Options YardstickOptions(const Point& point, Evaluator& truth,
                                               const std::function<Evaluator*()>& peer);
  numeric::Yardstick::Sampler SamplerOf(Evaluator& evaluator);
  Vector Observe(Evaluator& evaluator, const Sample& sample) const;
  numeric::Range RangeOf(Part part) const;
  bool TruthOverflows() const;

  Evaluator& subject_;
  const Sample sample_;
  const numeric::Blocks blocks_;
  const Vector truth_;
  numeric::Yardstick yardstick_;
};

// The inputs at x and, for a cotangent v, the upstream gradients, by name.
std::map<std::string, at::Tensor> Evidence(const Evaluator& evaluator, const numeric::Vector& x,
                                           const numeric::Vector& v);

}  // namespace gradgate
