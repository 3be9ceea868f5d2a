// Answers the executor's timing requests, for up to two cases at a time. Needs the GIL. Use it on
// one thread only.
#pragma once

#include <array>
#include <memory>

#include "engine/boundary/subject.h"
#include "engine/tensor/python.h"
#include "engine/timing/fingerprint.h"
#include "proto/job.pb.h"

namespace gradgate::timing {

class Timer;

// What a subject raises becomes the verdict of `result`. Each method may throw Crashed.
class ActiveTimings {
 public:
  // `framework` must be PyTorch's.
  explicit ActiveTimings(Framework& framework);
  ~ActiveTimings();

  // Lists in `result` the phases that can be timed. If the case refuses the setting, this throws
  // BuildRaised, ForwardRaised or Unavailable.
  void Prepare(int side, const Case& timed, const Setting& setting, const v1::Options& options,
               v1::Result& result);
  void Sample(const v1::ExecutorRequest::Sample& request, v1::ExecutorReply& reply,
              v1::Result& result);
  void Inspect(const v1::ExecutorRequest::Inspect& request, v1::Result& result);

  bool active() const { return usual_threads_ != 0; }

  // Frees the cases, and gives PyTorch its usual threads back.
  void Release();

 private:
  Timer& At(int side) const;
  // The same, with that side's settings in force.
  Timer& Enter(int side) const;

  Framework& framework_;
  std::array<std::unique_ptr<Timer>, 2> timers_;
  // The process-wide settings under which each was built.
  std::array<py::Object, 2> settings_;
  // Zero while nothing is being timed.
  int usual_threads_ = 0;
};

}  // namespace gradgate::timing
