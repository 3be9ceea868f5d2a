// second-order: backward, as a function of the inputs and the upstream gradients, has the right
// derivatives itself, in reverse mode and in forward mode.
#include <ATen/ops/zeros_like.h>

#include "engine/checks/checks.h"
#include "engine/checks/comparison.h"
#include "engine/checks/derivatives.h"
#include "engine/checks/graph.h"

namespace gradgate {
namespace {

using numeric::Direction;

constexpr uint64_t kPurpose = 500;

// Takes the subject's inputs and then a cotangent for each tracked output; returns the gradients.
std::function<Function(Function)> Differentiated(const Evaluator& subject) {
  const size_t count = subject.instance().inputs.size();
  std::vector<size_t> written;
  for (const size_t i : subject.varied()) {
    if (subject.writes_to(i) && !subject.instance().inputs[i].pinned) written.push_back(i);
  }
  return [=, varied = subject.varied(),
          tracked = subject.tracked()](const Function& function) -> Function {
    return [=](const Tensors& all) {
      Tensors arguments(all.begin(), all.begin() + static_cast<int64_t>(count));
      for (const size_t i : written) arguments[i] = arguments[i].clone();
      const Tensors outputs = function(arguments);
      Tensors cotangents(outputs.size()), inputs;
      for (size_t b = 0; b < tracked.size(); ++b) {
        const at::Tensor& output = outputs.at(tracked[b]);
        cotangents[tracked[b]] = all[count + b].to(output.scalar_type());
      }
      for (const size_t i : varied) inputs.push_back(all[i]);
      Tensors gradients = PullBack(outputs, cotangents, inputs, Graph::kDifferentiable);
      for (size_t b = 0; b < gradients.size(); ++b) {
        if (!gradients[b].defined()) gradients[b] = at::zeros_like(inputs[b]);
      }
      return gradients;
    };
  };
}

}  // namespace

Finding CheckSecondOrder(Point& point) {
  Evaluator& subject = point.subject();
  std::vector<Input> inputs = subject.instance().inputs;
  numeric::Random random = point.RandomFor(kPurpose);
  const Tensors cotangents =
      subject.Cotangents(Comparison::SampleAt(point, Direction::kReverse, random).w);
  for (const size_t k : subject.tracked()) {
    inputs.push_back({"grad_" + subject.results()[k].name, cotangents[k], Input::Origin::kDrawn});
  }
  Evaluator::Options options = subject.options();
  options.all_outputs = true;
  for (const numeric::Block& block : subject.inputs())
    options.output_names.push_back("grad_" + block.name);

  Finding reverse =
      CheckIfClaimed(point, {Direction::kReverse, "second derivative", "double backward"},
                     [&] { return point.Derive(inputs, Differentiated(subject), options); });
  // A backward that autograd cannot see into has no tangent either, and may not say so.
  // Nor has TorchScript's.
  if (!reverse.passed() || HasNode(subject.Forward(subject.Values(subject.x())).outputs,
                                   "DifferentiableGraphBackward")) {
    return reverse;
  }
  return Combine(
      reverse, CheckIfClaimed(
                   point, {Direction::kForward, "second derivative", "forward-over-reverse"}, [&] {
                     return point.Derive(InputsForForwardMode(inputs), Differentiated(subject),
                                         options);
                   }));
}

}  // namespace gradgate
