#include "engine/checks/evaluator.h"

#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/checks/flat.h"
#include "engine/checks/graph.h"
#include "engine/boundary/errors.h"
#include "engine/boundary/generators.h"

namespace gradgate {
namespace {

// A call's fixed cost, in elements.
constexpr int64_t kCallWork = 10'000;

}  // namespace

Evaluator::Evaluator(Instance instance, Options options)
    : instance_(std::move(instance)),
      options_(std::move(options)),
      written_(instance_.inputs.size(), true) {
  DescribeInputs();
  const uint64_t first_node = NextNodeNumber();
  Call call = Prepare(Values(x_));
  std::vector<int64_t> versions;
  versions.reserve(call.arguments.size());
  for (const at::Tensor& argument : call.arguments) versions.push_back(argument._version());
  Complete(call);
  random_ = DrewFromGenerators(device_, options_.seed);
  for (size_t i = 0; i < versions.size(); ++i)
    written_[i] = call.arguments[i]._version() != versions[i];
  reached_.resize(varied_.size());
  for (const at::Tensor& leaf : LeavesBehind(call.outputs, first_node)) {
    const auto same = [&](const at::Tensor& ours) { return ours.is_same(leaf); };
    if (const auto ours = std::ranges::find_if(call.leaves, same); ours != call.leaves.end()) {
      reached_[ours - call.leaves.begin()] = true;
    } else if (std::ranges::none_of(call.arguments, same)) {
      captured_.push_back(leaf);
    }
  }
  refuses_backward_ = options_.all_outputs && HasErrorNode(call.outputs);
  needs_plain_backward_ = HasNode(call.outputs, "CheckpointFunctionBackward");
  if (narrowest_input_ != at::kDouble)
    summed_by_pytorch_ = SummedByPyTorch(call.outputs, call.leaves);
  DescribeOutputs(call.outputs);
  Tensors tracked = Tracked(std::exchange(call, {}).outputs);
  y_ = Flatten(std::move(tracked), outputs_);
}

void Evaluator::DescribeInputs() {
  Tensors values;
  for (size_t i = 0; i < instance_.inputs.size(); ++i) {
    const Input& input = instance_.inputs[i];
    elements_ += input.value.numel();
    if (!input.value.is_cpu()) device_ = input.value.device();
    if (!input.differentiable) continue;
    numeric::Block& block = Append(inputs_, input.name, input.value);
    block.low = input.bounds.low;
    block.high = input.bounds.high;
    if (block.format.epsilon > FormatOf(narrowest_input_).epsilon)
      narrowest_input_ = input.value.scalar_type();
    varied_.push_back(i);
    values.push_back(input.value);
  }
  x_ = Flatten(std::move(values), inputs_);
}

void Evaluator::DescribeOutputs(const Tensors& outputs) {
  if (options_.like != nullptr && !options_.like->SameShapes(outputs)) {
    std::string shapes;
    for (const at::Tensor& output : outputs)
      absl::StrAppend(&shapes, " ", c10::str(output.sizes()));
    throw ShapesDiffer(
        absl::StrCat(outputs.size(), outputs.size() == 1 ? " tensor:" : " tensors:", shapes));
  }
  carries_gradient_ = std::ranges::any_of(outputs, &at::Tensor::requires_grad);
  for (size_t k = 0; k < outputs.size(); ++k) {
    const at::Tensor& output = outputs[k];
    std::string name = outputs.size() == 1 ? "output" : absl::StrCat("output", k);
    if (k < options_.output_names.size()) name = options_.output_names[k];
    Append(results_, name, output);
    result_types_.push_back(
        at::empty({0}, at::TensorOptions(output.scalar_type()).device(output.device())));
    elements_ += output.numel();
    const bool tracked =
        options_.like != nullptr
            ? std::ranges::count(options_.like->tracked_, k) > 0
            : output.requires_grad() ||
                  (Inexact(output) && (options_.all_outputs || !carries_gradient_));
    if (!tracked) continue;
    tracked_.push_back(k);
    Append(outputs_, name, output);
  }
}

bool Evaluator::Ignores(size_t block, const Evaluator& subject) const {
  const Input& input = instance_.inputs[varied_[block]];
  return (input.origin == Input::Origin::kParameter || input.pinned) && subject.reached_[block] &&
         !reached_[block];
}

bool Evaluator::SameShapes(const Tensors& outputs) const {
  return std::ranges::equal(
      outputs, results_, [](const at::Tensor& output, const numeric::Block& block) {
        return output.dim() + (output.is_complex() ? 1 : 0) == std::ssize(block.shape) &&
               std::equal(output.sizes().begin(), output.sizes().end(), block.shape.begin());
      });
}

Tensors Evaluator::Values(const Vector& x, const Vector& u, double step) const {
  Tensors values;
  auto block = inputs_.begin();
  for (const Input& input : instance_.inputs) {
    if (!input.differentiable) {
      values.push_back(input.value.clone());
      continue;
    }
    values.push_back(Unflatten(*block, input.value, true, [&](double* out) {
      if (step == 0) {
        std::copy_n(x.data() + block->begin, block->size(), out);
      } else {
        numeric::Shift(x.data() + block->begin, u.data() + block->begin, step, block->low,
                       block->high, block->size(), out);
      }
    }));
    ++block;
  }
  return values;
}

Tensors Evaluator::Cotangents(const Vector& v) const {
  Tensors cotangents(results_.size());
  for (size_t b = 0; b < outputs_.size(); ++b) {
    const numeric::Block& block = outputs_[b];
    const bool used = outputs_.size() == 1 || block.size() == 0 ||
                      std::any_of(v.begin() + block.begin, v.begin() + block.end,
                                  [](double weight) { return weight != 0; });
    if (used) cotangents[tracked_[b]] = Unflatten(v, block, result_types_[tracked_[b]]);
  }
  return cotangents;
}

void Evaluator::Pin(Tensors& values) const {
  for (size_t i = 0; i < values.size(); ++i) {
    const Input& input = instance_.inputs[i];
    if (input.pinned) input.source.set_data(std::exchange(values[i], input.source));
  }
}

Evaluator::Call Evaluator::Prepare(Tensors values, std::optional<size_t> only) {
  Pin(values);
  Call call{.arguments = std::move(values)};
  for (const size_t i : varied_) {
    if (only && i != varied_[*only]) continue;
    call.leaves.push_back(call.arguments[i].requires_grad_());
    // Autograd lets nothing write to a leaf.
    if (written_[i] && !instance_.inputs[i].pinned) call.arguments[i] = call.arguments[i].clone();
  }
  return call;
}

Tensors Evaluator::Invoke(const Tensors& arguments, bool other_draws) {
  ++options_.ledger->forward;
  options_.ledger->work += elements_ + kCallWork;
  SeedGenerators(device_, options_.seed + (other_draws ? 1 : 0));
  return instance_.function(arguments);
}

void Evaluator::Complete(Call& call, bool other_draws) {
  call.outputs = Guarded<ForwardRaised>([&] { return Invoke(call.arguments, other_draws); });
}

Evaluator::Call Evaluator::Forward(Tensors values) {
  Call call = Prepare(std::move(values));
  Complete(call);
  return call;
}

Tensors Evaluator::ForwardUntracked(Tensors values) {
  const c10::AutoGradMode off(false);
  Pin(values);
  return Guarded<ForwardRaised>([&] { return Invoke(values); });
}

Tensors Evaluator::Backward(const Call& call, const Tensors& cotangents, Graph graph) {
  ++options_.ledger->backward;
  options_.ledger->work += elements_ + kCallWork;
  if (!SameShapes(call.outputs))
    throw ForwardRaised("the outputs' shapes changed from call to call");
  return Guarded<DerivativeRaised>(
      [&] { return pull_back()(call.outputs, cotangents, call.leaves, graph); });
}

Pushed Evaluator::Push(const Vector& x, const Vector& u) {
  const Call call = Prepare(Values(x));
  Tensors tangents(call.arguments.size());
  for (size_t b = 0; b < varied_.size(); ++b) {
    tangents[varied_[b]] = Unflatten(u, inputs_[b], call.leaves[b]);
  }
  const auto function = [&](Tensors duals) {
    // A dual is a view, which may not be written to.
    for (const size_t i : varied_) {
      if (written_[i]) duals[i] = duals[i].clone();
    }
    return Invoke(duals);
  };
  Pushed pushed = Guarded<DerivativeRaised>(
      [&] { return PushForward(function, call.arguments, tangents, options_.nested_forward); });
  if (!SameShapes(pushed.outputs))
    throw ForwardRaised("the outputs' shapes changed from call to call");
  pushed.tangents = Tracked(std::move(pushed.tangents));
  return pushed;
}

Tensors Evaluator::Tracked(Tensors outputs) const {
  Tensors tracked;
  tracked.reserve(tracked_.size());
  for (const size_t k : tracked_) tracked.push_back(std::move(outputs[k]));
  return tracked;
}

numeric::Vector Evaluator::Evaluate(const Vector& x, const Vector& u, double step) {
  Tensors outputs;
  try {
    outputs = Forward(Values(x, u, step)).outputs;
  } catch (const ForwardRaised&) {
    outputs.clear();
  }
  if (!SameShapes(outputs)) return {y_.size(), std::numeric_limits<double>::quiet_NaN()};
  return Flatten(Tracked(std::move(outputs)), outputs_);
}

numeric::Vector Evaluator::Vjp(const Vector& x, const Vector& v) {
  Tensors gradients = Backward(Forward(Values(x)), Cotangents(v));
  return Flatten(std::move(gradients), inputs_);
}

numeric::Vector Evaluator::Jvp(const Vector& x, const Vector& u) {
  Tensors tangents = Push(x, u).tangents;
  return Flatten(std::move(tangents), outputs_);
}

}  // namespace gradgate
