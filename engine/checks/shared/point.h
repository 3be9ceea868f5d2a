// One instance at one set of values, with the other computations that it can be compared with.
// Those are made on first use. Not thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "engine/checks/shared/finding.h"
#include "engine/evaluation/evaluator.h"

namespace gradgate {

// Which of a case's points this is.
enum class Probe {
  kDeclared,  // The case as its author wrote it, which must get a verdict.
  kSize,      // At a swept size.
  kProfile,   // At other values.
};

// What kind of values and sizes a point has.
struct PointTraits {
  Probe probe = Probe::kDeclared;
  // The values span many magnitudes.
  bool wide_values = false;
  // Errors in an entry of a derivative below this are ignored.
  double negligible = 0;
};

// How much a check does at a point.
struct CheckOptions {
  // Compare every Jacobian entry.
  bool exhaustive = false;
  // Require PyTorch's own operators to sum 16-bit gradients in float32, which several do not.
  bool thorough = false;
  // Also try the gradient with only some inputs requiring grad, and only some outputs used.
  bool subsets = false;
  // The subject is only about to be timed, so it need have no gradient.
  bool timing = false;
  // As in Case.
  bool may_be_empty = false;
  // Also hand backward undefined gradients, and forward mode undefined tangents.
  bool undefined = false;
  // Also run backward twice. The results must agree to within rounding, or to this tolerance.
  bool repeat = false;
  std::optional<double> repeat_tolerance;
  // Spend further calls on describing a failure.
  bool explain = true;
  // Whether a failure is a known issue. A check with several parts goes on after one that is.
  std::function<bool(const Finding&)> is_known = [](const Finding&) { return false; };
};

// How to get a twin of the subject: the same case in another dtype, or on another device.
struct TwinSource {
  // Whether the subject may be called with inputs of this real type.
  std::function<bool(Dtype)> accepts = [](Dtype) { return true; };
  // Builds and binds the case again, with the same values. May be empty.
  std::function<Instance(Dtype, const Device&)> rebuild;
  // The function rounds to the dtype that it was built for, whatever it is given. Derived points
  // inherit this: a gradient always has its input's dtype, so they could not find it out.
  bool built_for_dtype = false;
  // The types in which a twin has been dropped; and whether the one that is widened inside has.
  std::set<Dtype> dropped;
  bool dropped_widened = false;
  // Found once, for all the points of a case.
  struct Observed {
    std::optional<InnerTypes> subject;
    std::optional<bool> twin_uses_float32;
  };
  std::shared_ptr<Observed> observed = std::make_shared<Observed>();
};

class Point {
 public:
  Point(std::unique_ptr<Evaluator> subject, PointTraits traits, TwinSource twins);

  Evaluator& subject() { return *subject_; }
  const PointTraits& traits() const { return traits_; }
  const TwinSource& twins() const { return twins_; }
  CheckOptions& options() { return options_; }

  // All differentiable inputs are float64 or complex128.
  bool exact() const { return subject_->signature().narrowest_input() == Dtype::kFloat64; }

  // The subject at the same values in float64 throughout or, failing that, in float32. Null if it
  // is that already, or takes no wider type.
  Evaluator* wide();
  // The coarsest epsilon of the subject's inputs and outputs, and of autocast.
  double epsilon();
  // Whether `wide` computes in float64 what the subject casts to float32.
  bool widened_inside() { return wide() != nullptr && widened_inside_; }
  // For a twin that has turned out to be broken. `wide` then gives the next best, if there is one.
  // Returns false if there was none to drop.
  bool DropWide();
  // The subject with float64 in place of each float32 result, whatever dtypes its case accepts.
  // float32 inputs stay as they are; 16-bit ones, which allow no small step, are widened. May be
  // null.
  std::unique_ptr<Evaluator> WidenedBetweenOperators();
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
  std::unique_ptr<Evaluator> Converted(Instance instance, Dtype type, const Device& device,
                                       bool twin = true);
  std::unique_ptr<Evaluator> Rebuilt(Dtype type, const Device& device);
  std::unique_ptr<Evaluator> Widened(Dtype type);
  const InnerTypes& ObservedTypes();
  std::unique_ptr<Evaluator> WidenedInside(Evaluator* twin);
  std::unique_ptr<Evaluator> WithWideResults(Evaluator& base, Dtype inputs);
  Instance ReferenceInstance() const;
  const Device& device() const { return subject_->signature().device(); }

  std::unique_ptr<Evaluator> subject_;
  PointTraits traits_;
  TwinSource twins_;
  CheckOptions options_;
  Lazy wide_, reference_, wide_reference_, on_cpu_;
  bool widened_inside_ = false;
};

// Whether a random subject's two versions seem to have drawn the same numbers.
bool SameDraws(Evaluator& a, Evaluator& b);

// Whether `reference` has its own copy of that parameter of `subject`, and ignores the one that it
// is given. `block` is a block of x.
bool HasOwnParameter(const Evaluator& reference, const Evaluator& subject, size_t block);

}  // namespace gradgate
