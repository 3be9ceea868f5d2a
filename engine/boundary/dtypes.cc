#include "engine/boundary/dtypes.h"

#include <algorithm>
#include <array>

namespace gradgate {
namespace {

// In the order of the API's enum, after DTYPE_UNSPECIFIED.
constexpr std::array<Dtype, v1::Dtype_ARRAYSIZE - 1> kDtypes = {
    Dtype::kFloat64, Dtype::kFloat32,    Dtype::kBFloat16,
    Dtype::kFloat16, Dtype::kComplex128, Dtype::kComplex64};

}  // namespace

Dtype FromProto(v1::Dtype dtype) { return kDtypes.at(dtype - 1); }

v1::Dtype ToProto(Dtype dtype) {
  const auto* found = std::ranges::find(kDtypes, dtype);
  return found == kDtypes.end() ? v1::DTYPE_UNSPECIFIED
                                : static_cast<v1::Dtype>(found - kDtypes.begin() + 1);
}

}  // namespace gradgate
