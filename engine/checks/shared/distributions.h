// Compares two random computations that do not draw the same numbers, and so can only agree in
// distribution.
#pragma once

#include <functional>
#include <string>

#include "engine/checks/shared/finding.h"
#include "engine/checks/shared/point.h"

namespace gradgate {

// All the subject's outputs in one vector, and after them its gradients or nothing. Each argument
// gives other random numbers.
using Draw = std::function<numeric::Vector(uint64_t)>;

// A failure reads "the results are not distributed as <name> are".
Finding CompareDistributions(Point& point, const Draw& ours, const Draw& theirs,
                             const std::string& name);

}  // namespace gradgate
