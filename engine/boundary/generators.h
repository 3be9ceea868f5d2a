// PyTorch's default random generators, under the checker's control.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <cstdint>

namespace gradgate {

// Seeds the CPU's generator, and the device's.
void SeedGenerators(at::Device device, uint64_t seed);

// Whether anything has been drawn since SeedGenerators. Disturbs the generators.
bool DrewFromGenerators(at::Device device, uint64_t seed);

// While this lives, random tensors of the type `wide` on this thread are drawn in `narrow` and then
// converted. A float64 run so gets the very masks and noise of the run that it is compared with.
class NarrowDraws {
 public:
  NarrowDraws(at::ScalarType wide, at::ScalarType narrow);

 private:
  c10::impl::IncludeDispatchKeyGuard include_;
};

// While this lives, such draws are multiplied by `factor`. A threshold is rounded in the narrow
// type too, so a draw may fall on its other side there; this shows which ones could.
class JitteredDraws {
 public:
  explicit JitteredDraws(double factor);
  JitteredDraws(const JitteredDraws&) = delete;
  JitteredDraws& operator=(const JitteredDraws&) = delete;
  ~JitteredDraws();
};

}  // namespace gradgate
