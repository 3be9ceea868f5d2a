// Runs an instance's calls inside modes of the framework.
#pragma once

#include "engine/boundary/subject.h"

namespace gradgate {

// `surrounding` may be empty.
Function Within(Surrounding surrounding, Function function);

// Puts the function and its backward inside `surrounding`.
void Surround(Instance& instance, const Surrounding& surrounding);

}  // namespace gradgate
