#include "tests/engine/fake/framework.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <ranges>
#include <utility>

#include "absl/strings/str_join.h"
#include "engine/boundary/errors.h"
#include "tests/engine/fake/operations.h"

namespace gradgate::fake {

struct Node {
  uint64_t number = 0;
  Operation::Rule backward;
  Arrays inputs;
  size_t outputs = 0;
};

namespace {

// NOLINTNEXTLINE(bugprone-random-generator-seed): the checker seeds it before each call.
struct State {
  bool grad = true;
  bool fill = false;
  int level = 0;
  uint64_t next_node = 0;
  std::minstd_rand generator;
  WorkCount work;
};

State& state() {
  static State state;
  return state;
}

template <typename T>
class Setter final : public Scope {
 public:
  Setter(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Setter(const Setter&) = delete;
  Setter& operator=(const Setter&) = delete;
  ~Setter() override { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

std::shared_ptr<FakeArray> Alias(const ArrayPtr& array, FakeArray::Dual dual) {
  auto alias = std::make_shared<FakeArray>(Of(array).view);
  alias->dual = std::move(dual);
  return alias;
}

// The outputs with their tangents, one level of forward mode at a time.
Arrays Compute(const Operation& operation, const Arrays& inputs) {
  int level = 0;
  for (const ArrayPtr& input : inputs) level = std::max(level, Of(input).dual.level);
  if (level == 0) return operation.forward(inputs);
  if (!operation.jvp) throw Raised("it has no jvp", Cause::kRefusal);
  Arrays primals, tangents;
  for (const ArrayPtr& input : inputs) {
    const FakeArray::Dual& dual = Of(input).dual;
    primals.push_back(dual.level == level ? dual.primal : input);
    tangents.push_back(dual.level == level ? dual.tangent : input->Zeros());
  }
  Arrays outputs = Compute(operation, primals);
  tangents = operation.jvp(primals, tangents);
  for (auto [output, tangent] : std::views::zip(outputs, tangents))
    output = Alias(output, {level, output, tangent});
  return outputs;
}

// The nodes behind these arrays, newest first.
using Nodes = std::map<uint64_t, const Node*, std::greater<>>;

void Collect(const Arrays& arrays, Nodes& nodes) {
  for (const ArrayPtr& array : arrays) {
    const Node* node = Of(array).node.get();
    if (node != nullptr && nodes.emplace(node->number, node).second) Collect(node->inputs, nodes);
  }
}

// Where an array's gradient is summed: at an output of its node or, for a leaf, at itself.
using Edge = std::pair<const void*, size_t>;

Edge EdgeOf(const ArrayPtr& array) {
  const FakeArray& fake = Of(array);
  return fake.node ? Edge(fake.node.get(), fake.output) : Edge(&fake, 0);
}

class Fake final : public Framework {
 public:
  bool HasDevice(const Device& /*device*/) override { return true; }

  ArrayPtr NewArray(const ArrayType& type, const Ints& sizes, const Ints& strides,
                    const std::function<void(double*)>& fill) override {
    if (IsComplex(type.dtype)) throw ForwardRaised("the fake has no complex numbers");
    Values values(ElementCount(sizes));
    fill(values.data());
    return FromValues(type, sizes, values, strides);
  }

  std::shared_ptr<double[]> TakeValues(ArrayPtr& /*array*/) override { return nullptr; }

  std::string Serialize(const std::map<std::string, ArrayPtr>& arrays) override {
    return absl::StrJoin(std::views::keys(arrays), " ");
  }

  Arrays PullBack(const Arrays& outputs, const Arrays& cotangents, const Arrays& inputs,
                  Backward backward) override {
    const Setter grad(state().grad, backward == Backward::kDifferentiable);
    std::map<Edge, ArrayPtr> sums;
    const auto accumulate = [&](const Arrays& arrays, const Arrays& gradients) {
      for (const auto& [array, gradient] : std::views::zip(arrays, gradients)) {
        if (!gradient || !array->requires_grad()) continue;
        ArrayPtr& sum = sums[EdgeOf(array)];
        sum = sum ? sum + gradient : gradient;
      }
    };
    accumulate(outputs, cotangents);
    Nodes nodes;
    Collect(outputs, nodes);
    for (const Node* node : std::views::values(nodes)) {
      Arrays upstream;
      for (size_t k = 0; k < node->outputs; ++k) upstream.push_back(sums[{node, k}]);
      if (std::ranges::count(upstream, nullptr) < std::ssize(upstream))
        accumulate(node->inputs, node->backward(node->inputs, upstream));
    }
    Arrays gradients;
    for (const ArrayPtr& input : inputs) gradients.push_back(sums[EdgeOf(input)]);
    return gradients;
  }

  Arrays PullBackIntoLeaves(const Arrays& outputs, const Arrays& cotangents, const Arrays& leaves,
                            Backward backward) override {
    return PullBack(outputs, cotangents, leaves, backward);
  }

  ArrayPtr DropGradient(const ArrayPtr& array) override {
    const Operation drop{[](const Arrays& x) { return x; },
                         [](const Arrays& x, const Arrays&) { return Arrays{x[0]->Zeros()}; }};
    return drop({array})[0];
  }

  Pushed PushForward(const Function& function, const Arrays& inputs, const Arrays& tangents,
                     bool /*nestable*/) override {
    const int level = state().level + 1;
    const Setter entered(state().level, level);
    Arrays duals = inputs;
    for (auto [input, tangent] : std::views::zip(duals, tangents)) {
      if (!tangent) continue;
      const auto dual = Alias(input, {level, input, tangent});
      dual->leaf = input->requires_grad();
      input = dual;
    }
    Pushed pushed;
    for (const ArrayPtr& output : function(duals)) {
      const FakeArray::Dual& dual = Of(output).dual;
      pushed.outputs.push_back(dual.level == level ? dual.primal : output);
      pushed.tangents.push_back(dual.level == level ? dual.tangent : nullptr);
    }
    return pushed;
  }

  uint64_t NextNodeNumber() override { return state().next_node; }

  // Every operation counts as a custom one.
  GraphFacts InspectGraph(const Arrays& outputs, uint64_t first_node) override {
    Nodes nodes;
    Collect(outputs, nodes);
    GraphFacts facts;
    for (const auto& [number, node] : nodes) {
      for (const ArrayPtr& input : node->inputs) {
        if (number >= first_node && Of(input).leaf && !std::ranges::contains(facts.leaves, input))
          facts.leaves.push_back(input);
      }
    }
    facts.custom_leaves = facts.leaves;
    return facts;
  }

  WorkCount CountWork(const std::function<void()>& work) override {
    state().work = {};
    work();
    return state().work;
  }

  InnerTypes ObserveTypes(const std::function<void()>& /*work*/) override { return {}; }

  void Seed(const Device& /*device*/, uint64_t seed) override { state().generator.seed(seed); }

  bool DrewSinceSeed(const Device& /*device*/, uint64_t seed) override {
    return state().generator != std::minstd_rand(seed);
  }

  std::unique_ptr<Scope> SetGradMode(bool enabled) override {
    return std::make_unique<Setter<bool>>(state().grad, enabled);
  }

  std::unique_ptr<Scope> FillNewMemory() override {
    return std::make_unique<Setter<bool>>(state().fill, true);
  }

  std::unique_ptr<Scope> WidenInside() override { return nullptr; }
  std::unique_ptr<Scope> RoundEachOperator(double /*roundoff*/, int64_t /*longest_chain*/,
                                           uint64_t /*seed*/) override {
    return nullptr;
  }

  // A mask is the same in every dtype.
  std::unique_ptr<Scope> DrawNarrowly(Dtype /*wide*/, Dtype /*narrow*/) override { return nullptr; }
  std::unique_ptr<Scope> ScaleNarrowDraws(double /*factor*/) override { return nullptr; }
};

}  // namespace

Arrays Operation::operator()(const Arrays& inputs) const {
  Arrays outputs;
  {
    const Setter off(state().grad, false);
    outputs = Compute(*this, inputs);
  }
  ++state().work.operators;
  for (const ArrayPtr& output : outputs) state().work.elements += output->numel();
  if (!state().grad || std::ranges::none_of(inputs, &Array::requires_grad)) return outputs;
  const auto node = std::make_shared<Node>(state().next_node++, backward, inputs, outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    const auto recorded = Alias(outputs[k], Of(outputs[k]).dual);
    recorded->node = node;
    recorded->output = k;
    outputs[k] = recorded;
  }
  return outputs;
}

Framework& FakeFramework() {
  static Fake framework;
  return framework;
}

bool GradIsOn() { return state().grad; }

ArrayPtr Uninitialized(const ArrayPtr& like) {
  return Generate(like, [](int64_t) { return state().fill ? NAN : 0; });
}

ArrayPtr RandomMask(const ArrayPtr& like) {
  return Generate(like, [](int64_t) { return std::bernoulli_distribution()(state().generator); });
}

}  // namespace gradgate::fake
