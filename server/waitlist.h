// Runs calls on one thread and parks those that cannot be answered yet, so that a long poll costs
// no thread. Thread-safe.
#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace gradgate {

class Waitlist {
 public:
  // Returns whether the call is answered. With `last`, it must be.
  using Attempt = std::function<bool(bool last)>;

  // `tick` runs on the same thread, about every 100 ms.
  explicit Waitlist(std::function<void()> tick);
  ~Waitlist() { Close(); }

  // Tries `attempt` now, again after each Wake or tick, and a last time when `patience` is spent.
  void Add(absl::Duration patience, Attempt attempt);

  // Something has changed that parked calls may be waiting for.
  void Wake();

  // Answers all calls. Later ones are answered at once, on their own thread.
  void Close();

 private:
  struct Call {
    absl::Time deadline;
    Attempt attempt;
  };

  void Serve();

  const std::function<void()> tick_;
  absl::Mutex mutex_;
  std::vector<Call> arrived_ ABSL_GUARDED_BY(mutex_);
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace gradgate
