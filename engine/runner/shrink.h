// The search for the smallest sizes at which a case fails.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate {

struct Shrunk {
  Sizes sizes;
  // For each size that was shrunk, whether one less is known to pass.
  std::vector<std::string> passing;
};

// Lowers each of `free` in turn to the smallest value at which `fails` is true. It returns nothing
// if it cannot tell, or may do no more work.
Shrunk Shrink(Sizes failing, const std::vector<NamedSize>& free,
              const std::function<std::optional<bool>(const Sizes&)>& fails);

}  // namespace gradgate
