#include "engine/evaluation/evaluator.h"

#include "engine/boundary/errors.h"

namespace gradgate {

Evaluator::Evaluator(Instance instance, Options options)
    : instance_(std::move(instance)),
      options_(std::move(options)),
      signature_(framework(), instance_.inputs),
      caller_(instance_, signature_, options_.calls) {
  Arrays varied;
  for (const size_t i : signature_.varied()) varied.push_back(instance_.inputs[i].value);
  x_ = signature_.FlattenX(std::move(varied));
  Arrays outputs = caller_.FirstCall(signature_.Values(x_));
  if (options_.outputs.names.empty() && instance_.first_call)
    options_.outputs.names = instance_.first_call().tensors;
  signature_.DescribeOutputs(outputs, options_.outputs);
  y_ = signature_.FlattenY(std::move(outputs));
}

Pushed Evaluator::PushForward(const Vector& x, const Vector& u) {
  return caller_.PushForward(signature_.Values(x), signature_.Tangents(u), options_.nested_forward);
}

numeric::Vector Evaluator::Evaluate(const Vector& x, const Vector& u, double step) {
  Arrays outputs;
  try {
    const auto held = instance_.holding_cuts ? caller_.HoldCuts(signature_.Values(x)) : nullptr;
    outputs = caller_.Forward(signature_.Values(x, u, step)).outputs;
  } catch (const ForwardRaised&) {
    outputs.clear();
  }
  if (!signature_.SameShapes(outputs)) return {y_.size(), std::numeric_limits<double>::quiet_NaN()};
  return signature_.FlattenY(std::move(outputs));
}

// Each of these two frees the call before it flattens the result, which lowers the peak memory.
numeric::Vector Evaluator::Vjp(const Vector& x, const Vector& v) {
  Arrays gradients = caller_.PullBack(Forward(x), signature_.Cotangents(v));
  return signature_.FlattenX(std::move(gradients));
}

numeric::Vector Evaluator::Jvp(const Vector& x, const Vector& u) {
  Arrays tangents = PushForward(x, u).tangents;
  return signature_.FlattenY(std::move(tangents));
}

}  // namespace gradgate
