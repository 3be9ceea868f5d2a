// Coarse comparisons of a timed call's results. They catch results that are stale or were never
// written; accuracy is the job of `gradgate check`. Needs the GIL.
#pragma once

#include <string>

#include "engine/tensor/tensor.h"

namespace gradgate::timing {

// Each returns a message for the user, or nothing if the tensors agree. `what` names them in it.
std::string MismatchWithUntimed(const char* what, const Tensors& timed, const Tensors& untimed);
std::string MismatchWithReference(const Tensors& timed, const Tensors& reference);

}  // namespace gradgate::timing
