#include "engine/timing/gpu.h"

#include <dlfcn.h>

#include <array>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace gradgate::timing {
namespace {

// Values of cuda.h and nvml.h, which are part of those libraries' ABI.
constexpr int kAttributeL2CacheSize = 38;
constexpr int kClockSm = 1;
constexpr int kClockMemory = 2;
// Power cap, hardware slowdown, software and hardware thermal slowdown, and power brake.
constexpr uint64_t kThrottleReasons = 0x4 | 0x8 | 0x20 | 0x40 | 0x80;

constexpr int kTextBytes = 256;

// Both libraries return 0 for success.
template <typename... Arguments>
bool Call(void* library, const char* name, Arguments... arguments) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

void* Driver() {
  static void* const kLibrary = dlopen("libcuda.so.1", RTLD_NOW);
  static const bool kReady = Call(kLibrary, "cuInit", 0U);
  return kReady ? kLibrary : nullptr;
}

void* Nvml() {
  static void* const kLibrary = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  static const bool kReady = Call(kLibrary, "nvmlInit_v2");
  return kReady ? kLibrary : nullptr;
}

}  // namespace

Gpu Gpu::At(int index) {
  Gpu gpu;
  int device = 0;
  if (!Call(Driver(), "cuDeviceGet", &device, index)) return gpu;
  std::array<char, kTextBytes> text{};
  if (Call(Driver(), "cuDeviceGetName", text.data(), kTextBytes, device)) gpu.name = text.data();
  if (int bytes = 0;
      Call(Driver(), "cuDeviceGetAttribute", &bytes, kAttributeL2CacheSize, device)) {
    gpu.l2_bytes = bytes;
  }
  // NVML numbers devices in another order, and ignores CUDA_VISIBLE_DEVICES.
  if (std::array<char, 16> id{}; Call(Driver(), "cuDeviceGetUuid", id.data(), device)) {
    const std::string hex = absl::BytesToHexString({id.data(), id.size()});
    gpu.uuid = absl::StrCat("GPU-", hex.substr(0, 8), "-", hex.substr(8, 4), "-", hex.substr(12, 4),
                            "-", hex.substr(16, 4), "-", hex.substr(20));
    Call(Nvml(), "nvmlDeviceGetHandleByUUID", gpu.uuid.c_str(), &gpu.nvml_handle);
  }
  if (Call(Nvml(), "nvmlSystemGetDriverVersion", text.data(), unsigned{kTextBytes})) {
    gpu.driver = text.data();
  }
  return gpu;
}

Gpu::Clocks Gpu::ReadClocks() const {
  if (nvml_handle == nullptr) return {};
  unsigned core = 0, memory = 0;
  uint64_t reasons = 0;
  Call(Nvml(), "nvmlDeviceGetClockInfo", nvml_handle, kClockSm, &core);
  Call(Nvml(), "nvmlDeviceGetClockInfo", nvml_handle, kClockMemory, &memory);
  Call(Nvml(), "nvmlDeviceGetCurrentClocksThrottleReasons", nvml_handle, &reasons);
  return {static_cast<int>(core), static_cast<int>(memory), (reasons & kThrottleReasons) != 0};
}

}  // namespace gradgate::timing
