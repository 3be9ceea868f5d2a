// Times work on one device: by the host's clock on the CPU, and by CUDA events on a GPU. Needs the
// GIL. Use it only on the thread that made it.
#pragma once

#include <chrono>
#include <optional>

#include "engine/tensor/tensor.h"
#include "engine/timing/gpu.h"
#include "engine/timing/preemption.h"
#include "proto/run.pb.h"

namespace gradgate::timing {

class Stopwatch {
 public:
  explicit Stopwatch(const Device& device);

  // Waits until the whole device is idle. With `cold`, a GPU's L2 cache is flushed first.
  void Start(bool cold);
  // The seconds since Start, once the whole device is idle again.
  double Stop();

  // Notes the GPU's clocks, which takes too long to do for each sample.
  void WatchClocks();
  // Sets the lowest clocks, and any throttling, that WatchClocks has seen since the last call.
  void ReportClocks(v1::Timing& timing);

 private:
  void Synchronise() const;

  const Device device_;
  const Gpu gpu_;
  std::chrono::steady_clock::time_point start_;
  Preemption preemption_;
  // These are None on the CPU.
  py::Object cuda_device_, stream_, start_event_, stop_event_;
  Tensor flush_;
  std::optional<Gpu::Clocks> worst_;
};

}  // namespace gradgate::timing
