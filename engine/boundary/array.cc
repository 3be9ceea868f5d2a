#include "engine/boundary/array.h"

namespace gradgate {

bool Array::HasStrides(const Ints& expected) const {
  for (size_t d = 0; d < expected.size(); ++d) {
    if (sizes()[d] > 1 && strides()[d] != expected[d]) return false;
  }
  return true;
}

bool Array::contiguous() const { return numel() == 0 || HasStrides(RowMajorStrides(sizes())); }

Ints RowMajorStrides(const Ints& sizes, int64_t inner, int64_t padding) {
  Ints strides(sizes.size());
  for (size_t d = sizes.size(); d-- > 0; padding = 0) {
    strides[d] = inner;
    inner = inner * sizes[d] + padding;
  }
  return strides;
}

}  // namespace gradgate
