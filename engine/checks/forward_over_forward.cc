// forward-over-forward: the JVP along a fixed tangent has the right JVP itself.

#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/comparison.h"
#include "engine/checks/shared/derivatives.h"

namespace gradgate {
namespace {

constexpr uint64_t kPurpose = 600;

// Returns the tangents of the tracked outputs, along `tangents`: one for each input, or null.
std::function<Function(Function)> Pushing(const Evaluator& subject, const Arrays& tangents) {
  return [=, &framework = subject.framework(),
          tracked = subject.signature().tracked()](const Function& function) -> Function {
    const Function on_copies = [=](Arrays duals) {
      for (size_t i = 0; i < duals.size(); ++i) {
        if (tangents[i]) duals[i] = duals[i]->Clone();
      }
      return function(duals);
    };
    return [=, &framework](const Arrays& arguments) {
      Arrays along = tangents;
      for (size_t i = 0; i < along.size(); ++i) {
        if (along[i]) along[i] = along[i]->To(arguments[i]->type())->Clone();
      }
      const Pushed pushed = framework.PushForward(on_copies, arguments, along, /*nestable=*/true);
      if (std::ranges::count(pushed.tangents, nullptr) == std::ssize(pushed.tangents))
        throw ForwardRaised("no tangent comes out");
      Arrays results;
      for (const size_t k : tracked) {
        results.push_back(pushed.tangents.at(k) ? pushed.tangents[k] : pushed.outputs[k]->Zeros());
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
  Arrays tangents = subject.signature().Tangents(u);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].differentiable) tangents[i] = nullptr;
  }
  Evaluator::Options options = subject.options();
  options.outputs.all = options.nested_forward = true;
  options.outputs.names.clear();
  for (const numeric::Block& block : subject.outputs())
    options.outputs.names.push_back("tangent_" + block.name);
  return CheckIfImplemented(
      point,
      {numeric::Direction::kForward, "second derivative", "forward-over-forward",
       /*functional=*/true},
      [&] { return point.Derive(inputs, Pushing(subject, tangents), options); });
}

}  // namespace gradgate
