// The recurrent kernels' functions in gradgate._engine. Needs the GIL.
#pragma once

#include "engine/tensor/python.h"

namespace gradgate::rnn {

// Adds rnn_stack, rnn_forward and rnn_backward to `module`, as _engine.pyi declares them.
void Export(const py::Object& module);

}  // namespace gradgate::rnn
