#include "engine/evaluation/flat.h"

#include <algorithm>

#include "engine/boundary/errors.h"

namespace gradgate {

numeric::Format FormatOf(Dtype dtype) {
  using Float = std::numeric_limits<float>;
  switch (RealType(dtype)) {
    case Dtype::kFloat32: return {Float::epsilon(), Float::min(), Float::max()};
    case Dtype::kBFloat16: return {0x1p-7, Float::min(), 0x1.fep127};
    // Its subnormal numbers are in everyday use, and no hardware flushes them.
    case Dtype::kFloat16: return {0x1p-10, 0x1p-24, 0x1.ffcp15};
    default: return {};
  }
}

numeric::Block& Append(numeric::Blocks& blocks, std::string name, const Array& array) {
  numeric::Block block;
  block.name = std::move(name);
  block.shape = array.sizes();
  if (IsComplex(array.dtype())) block.shape.push_back(2);
  block.begin = numeric::TotalSize(blocks);
  block.end = block.begin + ElementCount(block.shape);
  block.format = FormatOf(array.dtype());
  return blocks.emplace_back(std::move(block));
}

numeric::Vector Flatten(Framework& framework, Arrays arrays, const numeric::Blocks& blocks) {
  for (size_t b = 0; b < blocks.size(); ++b) {
    if (arrays[b] &&
        arrays[b]->numel() * (IsComplex(arrays[b]->dtype()) ? 2 : 1) != blocks[b].size()) {
      throw DerivativeRaised(blocks[b].name + " has another size or type than its derivative");
    }
  }
  const int64_t size = numeric::TotalSize(blocks);
  if (arrays.size() == 1 && arrays[0]) {
    if (std::shared_ptr<double[]> values = framework.TakeValues(arrays[0]))
      return {std::move(values), size};
  }
  numeric::Vector vector(size);
  for (size_t b = 0; b < blocks.size(); ++b) {
    double* out = vector.data() + blocks[b].begin;
    if (arrays[b]) {
      arrays[b]->Read(out);
    } else {
      std::fill_n(out, blocks[b].size(), 0);
    }
  }
  return vector;
}

ArrayPtr Unflatten(Framework& framework, const numeric::Vector& vector, const numeric::Block& block,
                   const ArrayType& type, const Ints& strides) {
  const Ints sizes(block.shape.begin(), block.shape.end() - (IsComplex(type.dtype) ? 1 : 0));
  return framework.NewArray(type, sizes, strides, [&](double* out) {
    std::copy_n(vector.data() + block.begin, block.size(), out);
  });
}

Ints UnusualStrides(const Array& array) { return array.contiguous() ? Ints() : array.strides(); }

}  // namespace gradgate
