// One instance at one set of values, with the other computations that it can be held against.
// Those are made on first use. Not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/checks/evaluator.h"

namespace gradgate {

// Which of a case's points this is.
enum class Probe {
  kDeclared,  // The case as its author wrote it, which must be judged.
  kSize,      // At a swept size.
  kProfile,   // At other values.
};

class Point {
 public:
  struct Context {
    Probe probe = Probe::kDeclared;
    // A swept size is 3 or less. Normalising so few numbers magnifies rounding, and any epsilon
    // that goes by the dtype, without bound; so a narrow type is not held against its wider twin
    // here.
    bool tiny = false;
    // The values span many magnitudes.
    bool wide_values = false;
    // Errors in an entry of a derivative below this are ignored.
    double negligible = 0;
    bool exhaustive = false;
    // Hold PyTorch's own operators to summing 16-bit gradients in float32, as several do not.
    bool thorough = false;
    // Also try the gradient with only some inputs requiring grad, and only some outputs used.
    bool subsets = false;
    // Whether a failure is worth describing in full.
    bool explain = true;
    // Whether the subject may be called with inputs of this real type.
    std::function<bool(at::ScalarType)> accepts = [](at::ScalarType) { return true; };
    // Builds the case again for another dtype and device, bound, with the same values. May be
    // empty.
    std::function<Instance(at::ScalarType, at::Device)> rebuild;
    // The function rounds to the dtype that it was built for, whatever it is given. A gradient has
    // its input's dtype, so the points derived from this one could not tell.
    bool built_for_dtype = false;
  };

  Point(std::unique_ptr<Evaluator> subject, Context context);

  Evaluator& subject() { return *subject_; }
  const Context& context() const { return context_; }
  Context& context() { return context_; }

  // All differentiable inputs are float64 or complex128.
  bool exact() const { return subject_->narrowest_input() == at::kDouble; }

  // The subject at the same values in float64 or, failing that, float32. Null if it is exact
  // already, or takes no wider type.
  Evaluator* wide();
  // The reference in the subject's types. Null if there is none; throws if it fails.
  Evaluator* reference();
  // The reference at its most exact. Null if there is none; throws if it fails.
  Evaluator* best_reference();
  // The subject on the CPU, at its most exact. Null if it is there already, or runs only where it
  // is.
  Evaluator* on_cpu();

  // The point of another function of the same subject, such as its gradient: `wrap` is applied to
  // every version of the function, and `inputs` replace the instance's.
  Point Derive(std::vector<Input> inputs, const std::function<Function(Function)>& wrap,
               const Evaluator::Options& options);

  // The same for each run, and for each check whatever others run.
  numeric::Random RandomFor(uint64_t purpose) const;

 private:
  using Lazy = std::optional<std::unique_ptr<Evaluator>>;

  // `instance` at this point's values, converted. Null if it refuses them.
  std::unique_ptr<Evaluator> Converted(Instance instance, at::ScalarType type,
                                       at::Device device) const;
  std::unique_ptr<Evaluator> Rebuilt(at::ScalarType type, at::Device device) const;
  std::unique_ptr<Evaluator> Widened(at::ScalarType type);
  Instance ReferenceInstance() const;
  at::Device device() const;

  std::unique_ptr<Evaluator> subject_;
  Context context_;
  Lazy wide_, reference_, wide_reference_, on_cpu_;
};

// Whether a random subject's two versions seem to have drawn the same numbers.
bool SameDraws(Evaluator& a, Evaluator& b);

}  // namespace gradgate
