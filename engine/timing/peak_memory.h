// How much memory a piece of work holds at once.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>

namespace gradgate::timing {

// The most bytes that `work` holds of PyTorch's allocator for `device`, beyond what was allocated
// before. Memory that a kernel takes from malloc or cudaMalloc itself is not seen.
int64_t PeakMemory(c10::Device device, const std::function<void()>& work);

}  // namespace gradgate::timing
