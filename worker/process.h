// A child process in a process group of its own, with a socket to talk on. Not thread-safe.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gradgate {

// `strings` as the null-terminated array that posix_spawn takes. It points into `strings`.
std::vector<char*> ArgumentVector(std::vector<std::string>& strings);

class Process {
 public:
  enum class Event { kNone, kReadable, kExited };

  // The child finds the socket at kExecutorSocket. `environment` holds NAME=VALUE entries.
  static absl::StatusOr<std::unique_ptr<Process>> Spawn(std::vector<std::string> command,
                                                        std::vector<std::string> environment);
  ~Process();

  int socket() const { return socket_; }

  // Collects what the child prints until the socket is readable, it exits, or `timeout` passes.
  Event Wait(absl::Duration timeout);

  void Signal(int signal) const;

  // Keeps the child's main thread on `core` or, if that is negative, lets it use all of this
  // process's cores again.
  void PinToCore(int core) const;

  // The resident memory of the child and its descendants, without mapped files and shared memory.
  int64_t PrivateBytes() const;

  // Kills the group, after giving the child `grace` to exit. Returns the child's wait status.
  int End(absl::Duration grace);

  // The last kMaxTextBytes that the child has printed since the previous call.
  std::string TakeOutput();

 private:
  Process() = default;

  void CollectOutput();
  bool Exited() const;

  pid_t pid_ = 0;
  int socket_ = -1;
  int output_pipe_ = -1;
  std::string output_;
};

}  // namespace gradgate
