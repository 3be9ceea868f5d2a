// The two ways to ask libtorch for a derivative.
#pragma once

#include "engine/boundary/subject.h"

namespace gradgate {

enum class Graph { kFree, kRetain, kDifferentiable };

// The gradients of `inputs`, undefined where none arrives. Outputs whose cotangent is undefined are
// left out, so that backward is handed an undefined gradient for them.
Tensors PullBack(const Tensors& outputs, const Tensors& cotangents, const Tensors& inputs,
                 Graph graph);

// The same by Tensor.backward, which re-entrant checkpointing insists on. `leaves` must be leaves.
Tensors PullBackIntoLeaves(const Tensors& outputs, const Tensors& cotangents, const Tensors& leaves,
                           Graph graph);

struct Pushed {
  Tensors outputs;
  // Undefined where none comes out.
  Tensors tangents;
};

// Forward mode, for the inputs whose tangent is defined. Only `nestable` calls, which go through
// torch.func's machinery, may lie within one another.
Pushed PushForward(const Function& function, Tensors inputs, const Tensors& tangents,
                   bool nestable);

}  // namespace gradgate
