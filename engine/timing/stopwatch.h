// Times work on one device: by the host's clock on the CPU, and by device events elsewhere.
// Not thread-safe.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include <chrono>
#include <optional>

#include "proto/run.pb.h"
#include "engine/timing/gpu.h"
#include "engine/timing/preemption.h"

namespace gradgate::timing {

class Stopwatch {
 public:
  explicit Stopwatch(at::Device device);

  // Waits until the whole device is idle. With `cold`, a GPU's L2 cache is flushed first.
  void Start(bool cold);
  // The seconds since Start, once the whole device is idle again.
  double Stop();

  // Notes the GPU's clocks, which takes too long to do for each sample.
  void WatchClocks();
  // Sets the worst that WatchClocks has seen since the last call.
  void ReportClocks(v1::Timing& timing);

  // All but the version of PyTorch.
  v1::Fingerprint Fingerprint() const;

 private:
  void Synchronise() const;
  void Record(c10::Event& event) const;

  const at::Device device_;
  const Gpu gpu_;
  c10::Event start_event_, stop_event_;
  std::chrono::steady_clock::time_point start_;
  Preemption preemption_;
  at::Tensor flush_;
  std::optional<Gpu::Clocks> worst_;
};

}  // namespace gradgate::timing
