// Gives a timing job its device to itself, against every gradgate process on the host, while other
// jobs share it. The locks are flock(2) on files in GRADGATE_LOCK_DIR, so they die with a process.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gradgate {

class DeviceLock {
 public:
  // `gpu` is a GPU's UUID, or empty for the CPU. Work on a GPU also holds a share of the CPU.
  // Waits for as long as `wanted` says so, and at most 15 minutes.
  static absl::StatusOr<std::unique_ptr<DeviceLock>> Acquire(const std::string& gpu, bool exclusive,
                                                             const std::function<bool()>& wanted);
  ~DeviceLock();

 private:
  DeviceLock() = default;

  absl::Status Enter(const std::string& device, bool exclusive,
                     const std::function<bool()>& wanted);

  std::vector<int> files_;
};

// The contention that this host's cores have when they are quiet, or zero. Kept beside the locks,
// for each user, so that a short command knows it too. Losing it costs only precision.
double RecallQuietCore();
void RememberQuietCore(double contention);

}  // namespace gradgate
