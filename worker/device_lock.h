// A readers-writer lock on a device, across all gradgate processes on the host: a timing job holds
// it exclusively, and other jobs share it. The locks are flock(2) on files in GRADGATE_LOCK_DIR, so
// they are released when a process dies. Thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gradgate {

class DeviceLock {
 public:
  // `gpu` is a GPU's UUID, or empty for the CPU. Work on a GPU also takes a shared lock on the CPU.
  // Waits while `wanted` returns true, and at most 15 minutes.
  static absl::StatusOr<std::unique_ptr<DeviceLock>> Acquire(const std::string& gpu, bool exclusive,
                                                             const std::function<bool()>& wanted);
  ~DeviceLock();

 private:
  DeviceLock() = default;

  absl::Status LockDevice(const std::string& device, bool exclusive,
                          const std::function<bool()>& wanted);

  std::vector<int> files_;
};

// The contention (see v1::Timing) measured on this host when its cores were quiet, or zero if it is
// unknown. It is stored beside the locks, for each user, so that a short command can use it.
// Without it, timings are only less precise.
double LoadQuietContention();
void SaveQuietContention(double contention);

}  // namespace gradgate
