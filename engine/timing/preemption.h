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

  // Whether other programs have kept the thread waiting for much of the time since the last call.
  // They then shared its caches too, which no subtraction undoes.
  bool Crowded();

 private:
  struct Account {
    double ran = 0, waited = 0;
  };

  // The time spent on a core and waiting for one, so far. Zero on a kernel that does not say.
  Account Read() const;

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
