// One layer in one direction, for autograd.
#pragma once

#include "kernels/rnn/layer.h"

namespace gradgate::rnn {

// Runs the fused kernels, with their hand-written backward. What they cannot do (forward mode, a
// backward that is itself differentiated, torch.func's transforms, complex numbers, other devices)
// is done in ordinary operators, step by step.
Results Differentiable(const Layer& layer, const Operands& operands);

}  // namespace gradgate::rnn
