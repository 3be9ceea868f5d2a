// The API's dtypes as the engine's.
#pragma once

#include "engine/tensor/types.h"
#include "proto/run.pb.h"

namespace gradgate {

// Throws for DTYPE_UNSPECIFIED.
Dtype FromProto(v1::Dtype dtype);

// DTYPE_UNSPECIFIED for a type that gradgate does not check.
v1::Dtype ToProto(Dtype dtype);

}  // namespace gradgate
