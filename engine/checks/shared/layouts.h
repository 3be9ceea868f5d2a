// The ways in which a tensor's values can lie in memory.
#pragma once

#include <array>

#include "engine/boundary/array.h"

namespace gradgate {

struct Layout {
  const char* name;
  // The tensor so laid out, with NaN in the gaps; null if the layout does not apply to it.
  // Its values are the same, except that an expanded tensor repeats its first slice.
  ArrayPtr (*apply)(const ArrayPtr&);
  // Whether a module's own parameters may come so.
  bool for_parameters = false;
  // It moves the tensor, even where the strides stay the same.
  bool offset = false;
};

extern const std::array<Layout, 8> kLayouts;

}  // namespace gradgate
