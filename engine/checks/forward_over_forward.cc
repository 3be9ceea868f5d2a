// forward-over-forward: the JVP along a fixed tangent has the right JVP itself.
#include <ATen/ops/zeros_like.h>

#include "engine/checks/checks.h"
#include "engine/checks/comparison.h"
#include "engine/checks/derivatives.h"
#include "engine/checks/flat.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

constexpr uint64_t kPurpose = 600;

// Returns the tangents of the tracked outputs, along `tangents`: one for each input, or undefined.
std::function<Function(Function)> Pushing(const Evaluator& subject, const Tensors& tangents) {
  return [=, tracked = subject.tracked()](const Function& function) -> Function {
    const Function on_copies = [=](Tensors duals) {
      for (size_t i = 0; i < duals.size(); ++i) {
        if (tangents[i].defined()) duals[i] = duals[i].clone();
      }
      return function(duals);
    };
    return [=](const Tensors& arguments) {
      Tensors along = tangents;
      for (size_t i = 0; i < along.size(); ++i) {
        if (along[i].defined())
          along[i] = along[i].to(arguments[i].scalar_type(), false, /*copy=*/true);
      }
      const Pushed pushed = PushForward(on_copies, arguments, along, /*nestable=*/true);
      if (std::ranges::none_of(pushed.tangents, &at::Tensor::defined))
        throw ForwardRaised("no tangent comes out");
      Tensors results;
      for (const size_t k : tracked) {
        results.push_back(pushed.tangents.at(k).defined() ? pushed.tangents[k]
                                                          : at::zeros_like(pushed.outputs[k]));
      }
      return results;
    };
  };
}

}  // namespace

Finding CheckForwardOverForward(Point& point) {
  const Evaluator& subject = point.subject();
  const std::vector<Input> inputs = InputsForForwardMode(subject.instance().inputs);
  numeric::Random random = point.RandomFor(kPurpose);
  const numeric::Vector u = Comparison::SampleAt(point, numeric::Direction::kForward, random).w;
  Tensors tangents(inputs.size());
  for (size_t b = 0; b < subject.varied().size(); ++b) {
    const size_t i = subject.varied()[b];
    if (inputs[i].differentiable) tangents[i] = Unflatten(u, subject.inputs()[b], inputs[i].value);
  }
  Evaluator::Options options = subject.options();
  options.all_outputs = options.nested_forward = true;
  for (const numeric::Block& block : subject.outputs())
    options.output_names.push_back("tangent_" + block.name);
  return CheckIfClaimed(point,
                        {numeric::Direction::kForward, "second derivative", "forward-over-forward",
                         /*functional=*/true},
                        [&] { return point.Derive(inputs, Pushing(subject, tangents), options); });
}

}  // namespace gradgate
