#include "engine/checks/graph.h"

#include <ATen/SequenceNumber.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/functions/basic_ops.h>

#include <unordered_set>

namespace gradgate {
namespace {

using torch::autograd::Node;

std::vector<Node*> Roots(const Tensors& outputs) {
  std::vector<Node*> roots;
  roots.reserve(outputs.size());
  for (const at::Tensor& output : outputs) roots.push_back(output.grad_fn().get());
  return roots;
}

// Visits each node once, and goes on past those for which `visit` returns true.
template <typename Visit>
void Walk(std::vector<Node*> pending, Visit visit) {
  std::unordered_set<Node*> seen = {nullptr};
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second || !visit(node)) continue;
    for (const auto& edge : node->next_edges()) pending.push_back(edge.function.get());
  }
}

template <typename Test>
bool AnyNode(const Tensors& outputs, Test test) {
  bool found = false;
  Walk(Roots(outputs), [&](Node* node) { return !(found |= test(node)); });
  return found;
}

}  // namespace

uint64_t NextNodeNumber() { return at::sequence_number::peek(); }

Tensors LeavesBehind(const Tensors& outputs, uint64_t first_node) {
  std::vector<torch::autograd::AccumulateGrad*> accumulators;
  std::vector<Node*> older;
  Walk(Roots(outputs), [&](Node* node) {
    if (auto* leaf = dynamic_cast<torch::autograd::AccumulateGrad*>(node))
      accumulators.push_back(leaf);
    if (node->sequence_nr() < first_node) older.push_back(node);
    return node->sequence_nr() >= first_node;
  });
  Walk(older, [&](Node* node) {
    std::erase(accumulators, node);
    return true;
  });
  Tensors leaves;
  for (const auto* accumulator : accumulators) leaves.push_back(accumulator->variable);
  return leaves;
}

std::vector<bool> SummedByPyTorch(const Tensors& outputs, const Tensors& leaves) {
  std::vector<Node*> below_custom;
  Walk(Roots(outputs), [&](Node* node) {
    const bool generated =
        std::string_view(typeid(*node).name()).starts_with("N5torch8autograd9generated");
    for (const auto& edge : node->next_edges()) {
      if (!generated) below_custom.push_back(edge.function.get());
    }
    return true;
  });
  std::vector<bool> by_pytorch(leaves.size(), true);
  Walk(below_custom, [&](Node* node) {
    const auto* accumulator = dynamic_cast<torch::autograd::AccumulateGrad*>(node);
    for (size_t i = 0; accumulator != nullptr && i < leaves.size(); ++i) {
      if (accumulator->variable.is_same(leaves[i])) by_pytorch[i] = false;
    }
    return node->num_outputs() == 1;
  });
  return by_pytorch;
}

bool HasErrorNode(const Tensors& outputs) {
  return AnyNode(outputs,
                 [](Node* node) { return dynamic_cast<torch::autograd::Error*>(node) != nullptr; });
}

bool HasNode(const Tensors& outputs, std::string_view name) {
  return AnyNode(outputs, [&](Node* node) { return node->name().ends_with(name); });
}

}  // namespace gradgate
