// What the autograd graph behind some tensors reveals.
#pragma once

#include "engine/boundary/subject.h"

namespace gradgate {

// Names the nodes that are made from now on, on this thread.
uint64_t NextNodeNumber();

// The leaves that `outputs` depend on only through nodes numbered `first_node` or later. A leaf
// that older nodes reach too has already had its effect on some tensor, and cannot be varied.
Tensors LeavesBehind(const Tensors& outputs, uint64_t first_node);

// For each of `leaves`, whether only PyTorch's own operators sum its gradient: no custom Function
// hands it one, directly or through views and casts.
std::vector<bool> SummedByPyTorch(const Tensors& outputs, const Tensors& leaves);

// Whether the graph has a node that refuses to be differentiated, as once_differentiable leaves.
// Asking for the gradient of chosen inputs passes such a node by without a word.
bool HasErrorNode(const Tensors& outputs);

// Whether the graph has a node whose name ends so.
bool HasNode(const Tensors& outputs, std::string_view name);

}  // namespace gradgate
