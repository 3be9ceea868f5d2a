#include "engine/evaluation/caller.h"

#include <algorithm>
#include <utility>

#include "engine/boundary/errors.h"

namespace gradgate {

bool Contains(const Arrays& arrays, const ArrayPtr& array) {
  return std::ranges::any_of(arrays, [&](const ArrayPtr& other) { return other->Is(*array); });
}

Caller::Caller(const Instance& instance, const Signature& signature, const CallContext& context)
    : instance_(instance),
      signature_(signature),
      context_(context),
      framework_(*context.framework) {
  // Until the first call shows otherwise.
  facts_.written.assign(instance.inputs.size(), true);
}

Arrays Caller::FirstCall(Arrays values) {
  const uint64_t first_node = framework_.NextNodeNumber();
  Call call = Prepare(std::move(values));
  Ints versions;
  versions.reserve(call.arguments.size());
  for (const ArrayPtr& argument : call.arguments) versions.push_back(argument->version());
  Complete(call);
  facts_.random = framework_.DrewSinceSeed(signature_.device(), context_.seed);
  facts_.carries_gradient = std::ranges::any_of(call.outputs, &Array::requires_grad);
  for (size_t i = 0; i < versions.size(); ++i)
    facts_.written[i] = call.arguments[i]->version() != versions[i];

  const GraphFacts graph = framework_.InspectGraph(call.outputs, first_node);
  for (const ArrayPtr& leaf : call.leaves) {
    facts_.reached.push_back(Contains(graph.leaves, leaf));
    facts_.summed_by_pytorch.push_back(!Contains(graph.custom_leaves, leaf));
  }
  for (const ArrayPtr& leaf : graph.leaves) {
    if (!Contains(call.leaves, leaf) && !Contains(call.arguments, leaf))
      facts_.captured.push_back(leaf);
  }
  facts_.uses_older = graph.uses_older;
  facts_.refuses_backward = graph.refuses_backward;
  facts_.may_cast = graph.may_cast;
  facts_.reentrant = graph.reentrant;
  return std::move(call.outputs);
}

void Caller::Pin(Arrays& values) const {
  for (size_t i = 0; i < values.size(); ++i) {
    const Input& input = instance_.inputs[i];
    if (input.pinned) input.source->SetData(*std::exchange(values[i], input.source));
  }
}

Call Caller::Prepare(Arrays values, std::optional<size_t> only) {
  Pin(values);
  Call call{.arguments = std::move(values)};
  for (const size_t i : signature_.varied()) {
    if (only && i != signature_.varied()[*only]) continue;
    ArrayPtr& argument = call.arguments[i];
    argument->RequireGrad();
    call.leaves.push_back(argument);
    // Autograd lets nothing write to a leaf.
    if (facts_.written[i] && !instance_.inputs[i].pinned) argument = argument->Clone();
  }
  return call;
}

void Caller::Count(int64_t& calls) const {
  ++calls;
  if (context_.counts->before_call) context_.counts->before_call();
}

Arrays Caller::Invoke(const Arrays& arguments, uint64_t draws) {
  Count(context_.counts->forward);
  framework_.Seed(signature_.device(), context_.seed + draws);
  return instance_.function(arguments);
}

void Caller::Complete(Call& call, uint64_t draws) {
  call.outputs = Guarded<ForwardRaised>([&] { return Invoke(call.arguments, draws); });
}

Call Caller::Forward(Arrays values) {
  Call call = Prepare(std::move(values));
  Complete(call);
  return call;
}

std::unique_ptr<Scope> Caller::HoldCuts(Arrays values) {
  const Call call = Prepare(std::move(values));
  Count(context_.counts->forward);
  framework_.Seed(signature_.device(), context_.seed);
  return Guarded<ForwardRaised>([&] { return instance_.holding_cuts(call.arguments); });
}

Arrays Caller::ForwardWithoutGrad(Arrays values) {
  const auto off = framework_.SetGradMode(false);
  Pin(values);
  return Guarded<ForwardRaised>([&] { return Invoke(values); });
}

void Caller::RequireSameShapes(const Arrays& outputs) const {
  if (!signature_.SameShapes(outputs))
    throw ForwardRaised("the outputs' shapes changed from call to call");
}

template <typename Body>
auto Caller::Differentiate(Body body) const {
  try {
    return Guarded<DerivativeRaised>(body);
  } catch (const DerivativeRaised&) {
    if (context_.twin) throw TwinRaised();
    throw;
  }
}

Arrays Caller::PullBack(const Call& call, const Arrays& cotangents, Backward backward) {
  Count(context_.counts->backward);
  RequireSameShapes(call.outputs);
  const auto pull_back = facts_.reentrant ? &Framework::PullBackIntoLeaves : &Framework::PullBack;
  return Differentiate([&] {
    const auto entered =
        instance_.during_backward ? instance_.during_backward(call.arguments) : nullptr;
    return (framework_.*pull_back)(call.outputs, cotangents, call.leaves, backward);
  });
}

Pushed Caller::PushForward(Arrays values, const Arrays& tangents, bool nestable) {
  const Call call = Prepare(std::move(values));
  const auto function = [&](Arrays duals) {
    // A dual is a view, which may not be written to.
    for (const size_t i : signature_.varied()) {
      if (facts_.written[i]) duals[i] = duals[i]->Clone();
    }
    return Invoke(duals);
  };
  Pushed pushed = Differentiate(
      [&] { return framework_.PushForward(function, call.arguments, tangents, nestable); });
  RequireSameShapes(pushed.outputs);
  return pushed;
}

}  // namespace gradgate
