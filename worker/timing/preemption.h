// Takes out of a sample the time for which other programs kept this thread off its core, which no
// median can do once a call outlasts a time slice. Sleeping and waiting for locks still count.
// For use on the thread that made it.
#pragma once

namespace gradgate::timing {

class Preemption {
 public:
  Preemption();
  Preemption(const Preemption&) = delete;
  Preemption& operator=(const Preemption&) = delete;
  ~Preemption();

  // Call just before the sample starts, and just after it has taken `seconds`.
  void Start();
  double Without(double seconds);

 private:
  // The time spent waiting for a core so far. Zero on a kernel that does not say.
  double Waited() const;

  const int statistics_;
  // The last sample was long, so this one is likely to be.
  bool watching_ = false;
  double waited_ = 0;
  double computed_ = 0;
};

}  // namespace gradgate::timing
