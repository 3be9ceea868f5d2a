// The framework that the engine runs on: the interpreter's PyTorch, through the package's adapter.
#pragma once

#include "engine/boundary/framework.h"

namespace gradgate {

// `gradgate` must be importable, and every use needs the GIL.
Framework& PyTorch();

}  // namespace gradgate
