// Draws a case's tensors: seeded, and the same values in every dtype and device, up to rounding.
#pragma once

#include "engine/boundary/subject.h"
#include "engine/numeric/vector.h"
#include "engine/tensor/tensor.h"

namespace gradgate {

class Maker {
 public:
  explicit Maker(const Setting& setting) : setting_(setting), random_(setting.seed) {}

  // Bell-shaped with no bounds, uniform between two, and falling away from a single one. Complex
  // values have both parts so.
  Input Draw(std::string name, const Ints& shape, Bounds bounds = {});

  // Uniform in [0, end).
  Tensor Integers(const Ints& shape, int64_t end);

  // `values`, which may be real where the dtype is complex, in the setting's dtype and device.
  Tensor Convert(const Tensor& values) const;

 private:
  Setting setting_;
  numeric::Random random_;
};

}  // namespace gradgate
