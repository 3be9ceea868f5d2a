// The ways in which a tensor's values can lie in memory.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>

namespace gradgate {

struct Layout {
  const char* name;
  // The tensor so laid out, with NaN in the gaps; undefined if the layout does not apply to it.
  // Its values are the same, except that an expanded tensor repeats its first slice.
  at::Tensor (*apply)(const at::Tensor&);
  // Whether a module's own parameters may come so.
  bool for_parameters = false;
};

extern const std::array<Layout, 8> kLayouts;

}  // namespace gradgate
