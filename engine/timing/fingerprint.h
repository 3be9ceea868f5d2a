// Describes where and how work is timed. Needs the GIL.
#pragma once

#include "engine/tensor/types.h"
#include "proto/run.pb.h"

namespace gradgate::timing {

// Sets every field except the version of PyTorch.
v1::Fingerprint FingerprintOf(const Device& device);

}  // namespace gradgate::timing
