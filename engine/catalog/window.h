// The sliding window of a row of options.
#pragma once

#include "engine/catalog/entry.h"
#include "kernels/reference/windows.h"

namespace gradgate::catalog {

// Values differ between dimensions where they can, so that a mix-up shows.
struct Sliding {
  Ints kernel = {2, 2, 3};
  Ints stride = {1};
  Ints padding = {0};
  Ints dilation = {1};
  bool ceil_mode = false;

  reference::Window In(int64_t dims) const {
    return {Last(dims, kernel), Last(dims, stride), Last(dims, padding), Last(dims, dilation),
            ceil_mode};
  }
};

}  // namespace gradgate::catalog
