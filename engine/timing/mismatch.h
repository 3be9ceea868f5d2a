// A coarse comparison of a timed call's results. It catches results that are stale or were never
// written; accuracy has been checked before. Needs the GIL.
#pragma once

#include <string>

#include "engine/tensor/tensor.h"

namespace gradgate::timing {

// Returns a message for the user, or nothing if the tensors agree. `what` names them in it.
std::string MismatchWithUntimed(const char* what, const Tensors& timed, const Tensors& untimed);

}  // namespace gradgate::timing
