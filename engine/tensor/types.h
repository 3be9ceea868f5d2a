// Shapes, dtypes and devices, as plain values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gradgate {

using Ints = std::vector<int64_t>;

enum class Dtype {
  kFloat64,
  kFloat32,
  kBFloat16,
  kFloat16,
  kComplex128,
  kComplex64,
  kComplex32,
  kInt64,
  kInt32,
  kUInt8,
  kBool,
  // Any other of PyTorch's dtypes is numbered from one of these two when it is first seen.
  kFirstOtherExact = 64,
  kFirstOtherFloating = 128,
};

bool IsFloating(Dtype dtype);
bool IsComplex(Dtype dtype);
inline bool IsInexact(Dtype dtype) { return IsFloating(dtype) || IsComplex(dtype); }
// bfloat16 or float16.
bool IsHalfPrecision(Dtype dtype);

// The type of a complex number's parts. A real type stays as it is.
Dtype RealType(Dtype dtype);
// The complex type with such parts, or complex64 if there is none. A complex type stays as it is.
Dtype ComplexType(Dtype dtype);

struct Device {
  std::string type = "cpu";
  // Negative: the current device of that type.
  int index = -1;

  // From "cpu" or "cuda:1".
  static Device Parse(const std::string& text);

  bool is_cpu() const { return type == "cpu"; }
  bool is_cuda() const { return type == "cuda"; }
  std::string str() const;
  bool operator==(const Device&) const = default;
};

int64_t ElementCount(const Ints& sizes);

}  // namespace gradgate
