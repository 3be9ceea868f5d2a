// The API's dtypes as libtorch's.
#pragma once

#include <c10/core/ScalarType.h>

#include "proto/run.pb.h"

namespace gradgate {

at::ScalarType ScalarTypeOf(v1::Dtype dtype);

// DTYPE_UNSPECIFIED for a type that gradgate does not check.
v1::Dtype DtypeOf(at::ScalarType type);

}  // namespace gradgate
