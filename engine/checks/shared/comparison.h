// Compares the outputs and derivatives of one computation with another's, element by element,
// allowing for rounding as numeric::RoundingModel does. Not thread-safe.
#pragma once

#include <optional>
#include <string>

#include "engine/checks/shared/finding.h"
#include "engine/checks/shared/point.h"
#include "engine/numeric/rounding_model.h"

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

  // `truth` may be the point's subject itself.
  Comparison(Point& point, Evaluator& truth, Sample sample, uint64_t seed);
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  const Sample& sample() const { return sample_; }

  // The subject's outputs and derivatives in one vector: from a plain call, or from those given.
  Vector Observe() { return Observe(subject_, sample_); }
  Vector Join(const Arrays& outputs, const Arrays& derivatives) const;

  // A failure reads "output[3] is 1 <ours>, but 2 ± 0.1 <theirs>".
  Finding Compare(const Vector& observed, Part part, const std::string& ours,
                  const std::string& theirs);
  // After Compare has passed: a pass with its resolution, or inconclusive if the difference that
  // rounding explained is above the dtype's bound.
  Finding Resolve(const Vector& observed, Part part, const std::string& ours,
                  const std::string& theirs);

 private:
  numeric::Blocks DescribeBlocks() const;
  numeric::RoundingModel::Options RoundingModelOptions(Point& point, Evaluator& truth);
  numeric::RoundingModel::Sampler SamplerOf(Evaluator& evaluator);
  Vector Observe(Evaluator& evaluator, const Sample& sample) const;
  numeric::Range RangeOf(Part part) const;
  bool TruthOverflows() const;

  Evaluator& subject_;
  const Sample sample_;
  const numeric::Blocks blocks_;
  const Vector truth_;
  const double bound_;
  numeric::RoundingModel rounding_;
};

// The inputs at x and, for a cotangent v, the upstream gradients, by name.
std::map<std::string, ArrayPtr> TensorsToSave(const Evaluator& evaluator, const numeric::Vector& x,
                                              const numeric::Vector& v);

}  // namespace gradgate
