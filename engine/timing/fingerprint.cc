#include "engine/timing/fingerprint.h"

#include <sys/utsname.h>

#include <fstream>
#include <map>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/version.h"
#include "engine/tensor/torch.h"
#include "engine/timing/gpu.h"

namespace gradgate::timing {
namespace {

// Timings of different methods are never compared. Raise the number whenever a change in this
// folder, in _timing.py or in the worker's sampling would move the times.
constexpr const char* kHostMethod = "host-clock-3";
constexpr const char* kDeviceMethod = "device-events-2";

// Virtual machines give many generations one name, so the family and model are part of it.
std::string CpuName() {
  std::map<std::string, std::string> fields;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::pair<std::string_view, std::string_view> field = absl::StrSplit(line, ':');
    fields.emplace(absl::StripAsciiWhitespace(field.first),
                   absl::StripAsciiWhitespace(field.second));
  }
  return absl::StrCat(fields["model name"], " (family ", fields["cpu family"], ", model ",
                      fields["model"], ")");
}

}  // namespace

v1::Fingerprint FingerprintOf(const Device& device) {
  static const std::string kCpu = CpuName();
  const Gpu gpu = device.is_cuda() ? Gpu::At(device.index) : Gpu();
  utsname system{};
  uname(&system);
  v1::Fingerprint fingerprint;
  fingerprint.set_cpu(kCpu);
  fingerprint.set_gpu(gpu.name);
  fingerprint.set_gpu_driver(gpu.driver);
  fingerprint.set_threads(static_cast<int>(Torch("get_num_threads")().AsInt()));
  fingerprint.set_method(device.is_cpu() ? kHostMethod : kDeviceMethod);
  fingerprint.set_gradgate(kVersion);
  fingerprint.set_kernel(system.release);
  return fingerprint;
}

}  // namespace gradgate::timing
