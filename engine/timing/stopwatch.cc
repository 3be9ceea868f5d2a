#include "engine/timing/stopwatch.h"

#include <algorithm>
#include <utility>

namespace gradgate::timing {
namespace {

// Larger than the L2 cache of any current GPU, for when the driver does not report its size.
constexpr int64_t kDefaultFlushBytes = int64_t{256} << 20;
// More than it costs the host to record an event and synchronise, through torch.cuda.
constexpr double kSynchronisingSeconds = 100e-6;
constexpr double kSecondsPerMillisecond = 1e-3;
// Times are divided by one another, so none may be zero.
constexpr double kLeastSeconds = 1e-9;

const py::Object& Cuda(py::Name name) { return py::Import("torch.cuda", name); }

}  // namespace

Stopwatch::Stopwatch(const Device& device)
    : device_(device), gpu_(device.is_cuda() ? Gpu::At(device.index) : Gpu()) {
  if (device.is_cpu()) return;
  cuda_device_ = Torch("device")({device});
  start_event_ = Cuda("Event")({}, {{"enable_timing", true}});
  stop_event_ = Cuda("Event")({}, {{"enable_timing", true}});
}

void Stopwatch::Synchronise() const { Cuda("synchronize")({cuda_device_}); }

void Stopwatch::Start(bool cold) {
  if (device_.is_cpu()) {
    preemption_.Start();
  } else {
    if (cold && !flush_.defined()) {
      flush_ = Empty({gpu_.l2_bytes > 0 ? 2 * gpu_.l2_bytes : kDefaultFlushBytes}, Dtype::kUInt8,
                     device_);
    }
    if (cold) flush_.zero_();
    // Looking up the stream takes microseconds, so Stop does not do it again.
    stream_ = Cuda("current_stream")({cuda_device_});
    Synchronise();
    start_event_.Method("record", {stream_});
  }
  start_ = std::chrono::steady_clock::now();
}

double Stopwatch::Stop() {
  if (!device_.is_cpu()) {
    stop_event_.Method("record", {stream_});
    Synchronise();
  }
  double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (device_.is_cpu()) {
    seconds = preemption_.Without(seconds);
  } else {
    // Events see one stream only. If the device stayed busy well after them, the subject left work
    // on another stream, and only the host's clock includes that work.
    const double by_events =
        start_event_.Method("elapsed_time", {stop_event_}).AsDouble() * kSecondsPerMillisecond;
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

}  // namespace gradgate::timing
