// What NVIDIA's driver and NVML report about a GPU. Both are loaded when first needed, so the build
// needs no CUDA toolkit. A value that is not available is empty or zero. Thread-safe.
#pragma once

#include <cstdint>
#include <string>

namespace gradgate::timing {

struct Gpu {
  // The device that CUDA, and so PyTorch, numbers `index`.
  static Gpu At(int index);

  struct Clocks {
    int core_mhz = 0;
    int memory_mhz = 0;
    // Slowed by heat or power.
    bool throttled = false;
  };
  Clocks ReadClocks() const;

  std::string uuid;
  std::string name;
  std::string driver;
  int64_t l2_bytes = 0;
  void* nvml_handle = nullptr;
};

}  // namespace gradgate::timing
