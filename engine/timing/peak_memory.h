// How much memory a piece of work holds at once. Needs the GIL.
#pragma once

#include <cstdint>

#include "engine/tensor/python.h"

namespace gradgate::timing {

// The most bytes that the callable `work` holds of PyTorch's allocator for `device`, beyond what
// was allocated before. Memory that a kernel takes from malloc or cudaMalloc itself is not seen. On
// the CPU, what the process writes to stderr during the call is dropped.
int64_t PeakMemory(const Device& device, const py::Object& work);

}  // namespace gradgate::timing
