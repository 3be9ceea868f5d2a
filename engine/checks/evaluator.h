// Calls an instance so that equal values give equal results: each call has private copies of the
// inputs and buffers, and freshly seeded generators. Not thread-safe.
//
// x is the differentiable inputs, flattened. y is the outputs that carry a gradient; if none does,
// all that could, since the gradient is then claimed to be zero.
#pragma once

#include <optional>
#include <vector>

#include "engine/checks/autodiff.h"
#include "engine/numeric/function.h"
#include "engine/boundary/subject.h"

namespace gradgate {

// Counts the calls made for one case.
struct Ledger {
  int64_t forward = 0;
  int64_t backward = 0;
  // Elements passed, with a fixed charge for each call: a measure of time that is the same each
  // run.
  int64_t work = 0;
};

class Evaluator final : public numeric::Function {
 public:
  using Vector = numeric::Vector;

  struct Options {
    Ledger* ledger = nullptr;
    uint64_t seed = 0;
    // Makes y of the same outputs as this one's. Throws ShapesDiffer if their shapes differ.
    const Evaluator* like = nullptr;
    // y is every inexact output, whether or not it carries a gradient.
    bool all_outputs = false;
    // The function itself uses forward mode.
    bool nested_forward = false;
    // Empty: `output`, or `output0`, `output1` and so on.
    std::vector<std::string> output_names;
  };

  // One call, with its graph.
  struct Call {
    Tensors leaves;     // One for each block of x.
    Tensors arguments;  // One for each input, as the function got them.
    Tensors outputs;
  };

  // Makes a first call. This and all other calls may throw what errors.h lists.
  Evaluator(Instance instance, Options options);

  const Instance& instance() const { return instance_; }
  const Options& options() const { return options_; }
  const Vector& x() const { return x_; }
  numeric::Site SiteFor(numeric::Direction direction) { return {this, direction, x_, y_}; }

  // Which input each block of x is, and which output each block of y.
  const std::vector<size_t>& varied() const { return varied_; }
  const std::vector<size_t>& tracked() const { return tracked_; }
  // Every output, and an empty tensor of the type and device of each.
  const numeric::Blocks& results() const { return results_; }
  const Tensors& result_types() const { return result_types_; }

  at::ScalarType narrowest_input() const { return narrowest_input_; }
  int64_t elements() const { return elements_; }
  bool random() const { return random_; }
  bool carries_gradient() const { return carries_gradient_; }
  bool refuses_backward() const { return refuses_backward_; }
  bool writes_to(size_t input) const { return written_[input]; }
  auto pull_back() const { return needs_plain_backward_ ? PullBackIntoLeaves : PullBack; }
  // Whether this function, a reference, has a copy of its own of that parameter of `subject`.
  bool Ignores(size_t block, const Evaluator& subject) const;
  // For each block of x.
  const std::vector<bool>& summed_by_pytorch() const { return summed_by_pytorch_; }
  // Leaves that the first call used and was not given.
  const Tensors& captured() const { return captured_; }

  // New tensors for all inputs, at x + step·u.
  Tensors Values(const Vector& x, const Vector& u = {}, double step = 0) const;
  // New tensors for all outputs; undefined for those that v leaves at zero or does not cover.
  Tensors Cotangents(const Vector& v) const;
  // The subject may write to `values`.
  Call Forward(Tensors values);
  // Forward in two steps, between which the arguments can be inspected. With `only`, that block
  // of x alone requires grad, and is the only leaf.
  Call Prepare(Tensors values, std::optional<size_t> only = {});
  void Complete(Call& call, bool other_draws = false);
  // As in inference: no input requires grad.
  Tensors ForwardUntracked(Tensors values);
  Tensors Backward(const Call& call, const Tensors& cotangents, Graph graph = Graph::kFree);
  // All outputs, and the tangents of y.
  Pushed Push(const Vector& x, const Vector& u);
  bool SameShapes(const Tensors& outputs) const;
  // Those of all outputs that make y.
  Tensors Tracked(Tensors outputs) const;

  const numeric::Blocks& inputs() const override { return inputs_; }
  const numeric::Blocks& outputs() const override { return outputs_; }
  Vector Evaluate(const Vector& x, const Vector& u, double step) override;
  Vector Vjp(const Vector& x, const Vector& v) override;
  Vector Jvp(const Vector& x, const Vector& u) override;

 private:
  void DescribeInputs();
  void DescribeOutputs(const Tensors& outputs);
  void Pin(Tensors& values) const;
  Tensors Invoke(const Tensors& arguments, bool other_draws = false);

  const Instance instance_;
  const Options options_;
  at::Device device_ = at::kCPU;
  at::ScalarType narrowest_input_ = at::kDouble;
  std::vector<size_t> varied_, tracked_;
  numeric::Blocks inputs_, outputs_, results_;
  Tensors result_types_, captured_;
  std::vector<bool> written_, reached_, summed_by_pytorch_;
  Vector x_, y_;
  int64_t elements_ = 0;
  bool random_ = false;
  bool carries_gradient_ = false;
  bool refuses_backward_ = false;
  bool needs_plain_backward_ = false;
};

}  // namespace gradgate
