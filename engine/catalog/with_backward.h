// Gives a function another backward, through a torch.autograd.Function. Needs the GIL.
#pragma once

#include "engine/pytorch/torch_array.h"

namespace gradgate::catalog {

// `forward` returns one tensor. `backward` takes its arguments and then the upstream gradient, and
// returns the gradients of the first arguments.
TensorFunction WithBackward(TensorFunction forward, TensorFunction backward);

}  // namespace gradgate::catalog
