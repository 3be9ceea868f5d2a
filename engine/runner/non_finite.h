// Finds the outputs that no check can judge, because they are NaN or infinite.
#pragma once

#include <string>

#include "engine/evaluation/evaluator.h"

namespace gradgate {

// Each reads "960 of the 1024 elements of output, from output[4, 0] on", or is empty.
struct NonFinite {
  std::string nan, infinite;
};

NonFinite FindNonFinite(Evaluator& subject);

}  // namespace gradgate
