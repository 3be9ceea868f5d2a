#include "engine/timing/peak_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_set>

namespace gradgate::timing {
namespace {

// Sends stderr to /dev/null while it lives.
class StderrDropped {
 public:
  StderrDropped() : saved_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
    if (saved_ >= 0) MoveToStderr(open("/dev/null", O_WRONLY | O_CLOEXEC));
  }
  StderrDropped(const StderrDropped&) = delete;
  StderrDropped& operator=(const StderrDropped&) = delete;
  ~StderrDropped() { MoveToStderr(saved_); }

 private:
  static void MoveToStderr(int file) {
    if (file < 0) return;
    dup2(file, STDERR_FILENO);
    close(file);
  }

  const int saved_;
};

int64_t PeakOnCpu(const py::Object& work) {
  // The allocator warns when a block from before the recording is freed, as in every backward.
  const StderrDropped quiet;
  std::unordered_multiset<int64_t> blocks;
  int64_t held = 0, peak = 0;
  for (const int64_t bytes : py::Import("gradgate._private", "cpu_allocations")({work}).AsInts()) {
    if (bytes > 0) {
      blocks.insert(bytes);
    } else if (!blocks.extract(-bytes)) {
      // The allocator still knew this block from an earlier recording.
      continue;
    }
    held += bytes;
    peak = std::max(peak, held);
  }
  return peak;
}

int64_t PeakOnGpu(const Device& device, const py::Object& work) {
  py::Import("torch.cuda", "reset_peak_memory_stats")({device});
  const int64_t before = py::Import("torch.cuda", "memory_allocated")({device}).AsInt();
  work();
  return py::Import("torch.cuda", "max_memory_allocated")({device}).AsInt() - before;
}

}  // namespace

int64_t PeakMemory(const Device& device, const py::Object& work) {
  return device.is_cpu() ? PeakOnCpu(work) : PeakOnGpu(device, work);
}

}  // namespace gradgate::timing
