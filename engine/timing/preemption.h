// Subtracts from a sample the time that this thread waited for a core. A median cannot remove that
// time once a call is longer than a time slice. Sleeping and waiting for locks still count. Use it
// only on the thread that made it.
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

  // Whether other programs have kept the thread waiting for much of the time since the last call.
  // They then used its caches too, and that effect cannot be subtracted.
  bool Crowded();

 private:
  struct Account {
    double ran = 0, waited = 0;
  };

  // The time spent on a core and waiting for one, so far. Zero on a kernel that does not report
  // them.
  Account Read() const;

  // A file descriptor, or negative.
  const int statistics_;
  // The last sample was long, so this one is likely to be.
  bool watching_ = false;
  double waited_ = 0;
  double computed_ = 0;
  // At the last call of Crowded.
  Account since_;
  double computed_since_;
};

}  // namespace gradgate::timing
