// Gives a function another backward.
#pragma once

#include "engine/boundary/subject.h"

namespace gradgate::catalog {

// `forward` returns one tensor. `backward` takes its arguments and then the upstream gradient, and
// returns the gradients of the first arguments.
Function WithBackward(Function forward, Function backward);

}  // namespace gradgate::catalog
