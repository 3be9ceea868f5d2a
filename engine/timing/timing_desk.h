// Answers the executor's timing requests, for up to two cases at a time. Not thread-safe.
#pragma once

#include <array>
#include <memory>

#include "proto/job.pb.h"
#include "engine/boundary/subject.h"

namespace gradgate::timing {

class Timer;

// What a subject raises becomes the verdict of `result`. Each method may throw Crashed.
class TimingDesk {
 public:
  TimingDesk();
  ~TimingDesk();

  // `timed` must last until Release.
  void Prepare(int side, const Case& timed, const Setting& setting, const v1::Options& options,
               v1::Result& result);
  void Sample(const v1::ExecutorRequest::Sample& request, v1::ExecutorReply& reply,
              v1::Result& result);
  void Inspect(const v1::ExecutorRequest::Inspect& request, v1::Result& result);

  // Frees the cases, and gives PyTorch its usual threads back.
  void Release();

 private:
  Timer& At(int side) const;

  std::array<std::unique_ptr<Timer>, 2> timers_;
  // Zero while nothing is being timed.
  int usual_threads_ = 0;
};

// Where work on `device` is being done, but for the version of PyTorch.
v1::Fingerprint FingerprintOf(at::Device device);

}  // namespace gradgate::timing
