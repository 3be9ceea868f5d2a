#include "engine/tensor/types.h"

#include <functional>
#include <numeric>

namespace gradgate {

bool IsFloating(Dtype dtype) {
  return dtype <= Dtype::kFloat16 || dtype >= Dtype::kFirstOtherFloating;
}

bool IsComplex(Dtype dtype) { return dtype >= Dtype::kComplex128 && dtype <= Dtype::kComplex32; }

bool IsHalfPrecision(Dtype dtype) { return dtype == Dtype::kBFloat16 || dtype == Dtype::kFloat16; }

Dtype RealType(Dtype dtype) {
  switch (dtype) {
    case Dtype::kComplex128: return Dtype::kFloat64;
    case Dtype::kComplex64: return Dtype::kFloat32;
    case Dtype::kComplex32: return Dtype::kFloat16;
    default: return dtype;
  }
}

Dtype ComplexType(Dtype dtype) {
  switch (RealType(dtype)) {
    case Dtype::kFloat64: return Dtype::kComplex128;
    case Dtype::kFloat16: return Dtype::kComplex32;
    default: return Dtype::kComplex64;
  }
}

Device Device::Parse(const std::string& text) {
  const size_t colon = text.find(':');
  return {text.substr(0, colon),
          colon == std::string::npos ? -1 : std::stoi(text.substr(colon + 1))};
}

std::string Device::str() const { return index < 0 ? type : type + ":" + std::to_string(index); }

int64_t ElementCount(const Ints& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

}  // namespace gradgate
