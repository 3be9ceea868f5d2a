// One layer in one direction, for autograd. Needs the GIL.
#pragma once

#include "kernels/rnn/layer.h"

namespace gradgate::rnn {

// Runs the fused kernels, with their hand-written backward. What they cannot do (forward mode, a
// backward that is itself differentiated, torch.func's transforms, dispatch modes, complex numbers,
// other devices) is done by unfused.h.
Results Differentiable(const Layer& layer, const Operands& operands);

// The two methods of the torch.autograd.Function gradgate._recurrent.FusedRecurrence:
// forward(context, layer, *operands) and backward(context, *upstream).
py::Object FunctionForward(const py::Objects& arguments);
py::Object FunctionBackward(const py::Objects& arguments);

}  // namespace gradgate::rnn
