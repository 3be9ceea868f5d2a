// second-order: backward, as a function of the inputs and the upstream gradients, has the right
// derivatives itself, in reverse mode and in forward mode.

#include "engine/checks/checks.h"
#include "engine/checks/shared/comparison.h"
#include "engine/checks/shared/derivatives.h"

namespace gradgate {
namespace {

using numeric::Direction;

constexpr uint64_t kPurpose = 500;

// Takes the subject's inputs and then a cotangent for each tracked output; returns the gradients.
std::function<Function(Function)> Differentiated(const Evaluator& subject) {
  const size_t count = subject.instance().inputs.size();
  std::vector<size_t> written;
  for (const size_t i : subject.signature().varied()) {
    if (subject.facts().written[i] && !subject.instance().inputs[i].pinned) written.push_back(i);
  }
  return [=, &framework = subject.framework(), varied = subject.signature().varied(),
          tracked = subject.signature().tracked()](const Function& function) -> Function {
    return [=, &framework](const Arrays& all) {
      Arrays arguments(all.begin(), all.begin() + static_cast<int64_t>(count));
      for (const size_t i : written) arguments[i] = arguments[i]->Clone();
      const Arrays outputs = function(arguments);
      Arrays cotangents(outputs.size()), inputs;
      for (size_t b = 0; b < tracked.size(); ++b) {
        const ArrayPtr& output = outputs.at(tracked[b]);
        cotangents[tracked[b]] = all[count + b]->To(output->type());
      }
      for (const size_t i : varied) inputs.push_back(all[i]);
      Arrays gradients = framework.PullBack(outputs, cotangents, inputs, Backward::kDifferentiable);
      for (size_t b = 0; b < gradients.size(); ++b) {
        if (!gradients[b]) gradients[b] = inputs[b]->Zeros();
      }
      return gradients;
    };
  };
}

// This needs a new call, because TorchScript fuses nothing in its first.
bool IsScripted(Evaluator& subject) {
  return subject.framework().InspectGraph(subject.Forward(subject.x()).outputs, 0).scripted;
}

}  // namespace

Finding CheckSecondOrder(Point& point) {
  Evaluator& subject = point.subject();
  std::vector<Input> inputs = subject.instance().inputs;
  numeric::Random random = point.RandomFor(kPurpose);
  const Arrays cotangents =
      subject.signature().Cotangents(Comparison::SampleAt(point, Direction::kReverse, random).w);
  for (const size_t k : subject.signature().tracked()) {
    inputs.push_back(
        {"grad_" + subject.signature().results()[k].name, cotangents[k], Input::Origin::kDrawn});
  }
  Evaluator::Options options = subject.options();
  options.outputs.all = true;
  options.outputs.names.clear();
  for (const numeric::Block& block : subject.inputs())
    options.outputs.names.push_back("grad_" + block.name);

  Finding reverse =
      CheckIfImplemented(point, {Direction::kReverse, "second derivative", "double backward"},
                         [&] { return point.Derive(inputs, Differentiated(subject), options); });
  // A backward that is not differentiable, or is TorchScript's, may drop tangents without an error.
  if (!reverse.passed() || IsScripted(subject)) {
    return reverse;
  }
  return Combine(
      reverse, CheckIfImplemented(
                   point, {Direction::kForward, "second derivative", "forward-over-reverse"}, [&] {
                     return point.Derive(InputsForForwardMode(inputs), Differentiated(subject),
                                         options);
                   }));
}

}  // namespace gradgate
