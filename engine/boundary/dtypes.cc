#include "engine/boundary/dtypes.h"

#include <algorithm>
#include <array>

namespace gradgate {
namespace {

// In the order of the enum.
constexpr std::array<at::ScalarType, v1::Dtype_ARRAYSIZE> kTypes = {
    at::ScalarType::Undefined, at::kDouble,      at::kFloat, at::kBFloat16, at::kHalf,
    at::kComplexDouble,        at::kComplexFloat};

}  // namespace

at::ScalarType ScalarTypeOf(v1::Dtype dtype) { return kTypes.at(dtype); }

v1::Dtype DtypeOf(at::ScalarType type) {
  return static_cast<v1::Dtype>((std::ranges::find(kTypes, type) - kTypes.begin()) % kTypes.size());
}

}  // namespace gradgate
