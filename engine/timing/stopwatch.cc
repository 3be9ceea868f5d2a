#include "engine/timing/stopwatch.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/version.h"

namespace gradgate::timing {
namespace {

// Raise the number whenever a change here or in sampling.cc would move the times.
constexpr const char* kHostMethod = "host-clock-2";
constexpr const char* kDeviceMethod = "device-events-1";
// Larger than the L2 cache of any current GPU, for when the driver does not say.
constexpr int64_t kDefaultFlushBytes = int64_t{256} << 20;
// More than recording two events and synchronising cost the host.
constexpr double kSynchronisingSeconds = 100e-6;
constexpr double kLeastSeconds = 1e-9;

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

Stopwatch::Stopwatch(at::Device device)
    : device_(device),
      gpu_(device.is_cuda() ? Gpu::At(device.index()) : Gpu()),
      start_event_(device.type(), c10::EventFlag::BACKEND_DEFAULT),
      stop_event_(device.type(), c10::EventFlag::BACKEND_DEFAULT) {}

void Stopwatch::Synchronise() const {
  c10::impl::VirtualGuardImpl(device_.type()).synchronizeDevice(device_.index());
}

void Stopwatch::Record(c10::Event& event) const {
  event.record(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
}

void Stopwatch::Start(bool cold) {
  if (device_.is_cpu()) {
    preemption_.Start();
  } else {
    if (cold && !flush_.defined()) {
      flush_ = at::empty({gpu_.l2_bytes > 0 ? 2 * gpu_.l2_bytes : kDefaultFlushBytes},
                         at::TensorOptions(at::kByte).device(device_));
    }
    if (cold) flush_.zero_();
    Synchronise();
    Record(start_event_);
  }
  start_ = std::chrono::steady_clock::now();
}

double Stopwatch::Stop() {
  if (!device_.is_cpu()) {
    Record(stop_event_);
    Synchronise();
  }
  double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (device_.is_cpu()) {
    seconds = preemption_.Without(seconds);
  } else {
    // Events see one stream only. If the device stayed busy well after them, the subject left work
    // on another, and the host's clock is the one to believe.
    const double by_events = start_event_.elapsedTime(stop_event_) * 1e-3;
    if (seconds < by_events + kSynchronisingSeconds) seconds = by_events;
  }
  return std::max(seconds, kLeastSeconds);
}

void Stopwatch::WatchClocks() {
  const Gpu::Clocks now = gpu_.ReadClocks();
  const Gpu::Clocks before = worst_.value_or(now);
  worst_ = {std::min(before.core_mhz, now.core_mhz), std::min(before.memory_mhz, now.memory_mhz),
            before.throttled || now.throttled};
}

void Stopwatch::ReportClocks(v1::Timing& timing) {
  const Gpu::Clocks clocks = std::exchange(worst_, std::nullopt).value_or(Gpu::Clocks());
  timing.set_gpu_clock_mhz(clocks.core_mhz);
  timing.set_gpu_memory_clock_mhz(clocks.memory_mhz);
  timing.set_throttled(device_.is_cpu() ? preemption_.Crowded() : clocks.throttled);
}

v1::Fingerprint Stopwatch::Fingerprint() const {
  static const std::string kCpu = CpuName();
  utsname system{};
  uname(&system);
  v1::Fingerprint fingerprint;
  fingerprint.set_cpu(kCpu);
  fingerprint.set_gpu(gpu_.name);
  fingerprint.set_gpu_driver(gpu_.driver);
  fingerprint.set_threads(at::get_num_threads());
  fingerprint.set_method(device_.is_cpu() ? kHostMethod : kDeviceMethod);
  fingerprint.set_gradgate(kVersion);
  fingerprint.set_kernel(system.release);
  return fingerprint;
}

}  // namespace gradgate::timing
