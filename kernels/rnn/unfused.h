// What layer.h computes, step by step in ordinary operators. It is slow, but works for every dtype,
// device and tensor subclass, and autograd can differentiate it in any way. Needs the GIL.
#pragma once

#include "kernels/rnn/layer.h"

namespace gradgate::rnn {

Results UnfusedForward(const Layer& layer, const Operands& operands);

// Runs forward again, and differentiates it. If autograd is recording, it records this too.
Operands UnfusedBackward(const Layer& layer, Operands operands, const Results& upstream,
                         const Wanted& wanted);

}  // namespace gradgate::rnn
