#include "worker/timing/preemption.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace gradgate::timing {
namespace {

// Asking for CPU time invites the scheduler to switch, which leaves the caches cold. Samples that
// are shorter than this do better without.
constexpr double kLongSampleSeconds = 1e-3;

// By all of this process's threads.
double Computed() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

Preemption::Preemption() : statistics_(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)) {}

Preemption::~Preemption() {
  if (statistics_ >= 0) close(statistics_);
}

double Preemption::Waited() const {
  // Nanoseconds on a core, nanoseconds waiting for one, and the number of time slices.
  std::array<char, 128> text{};
  if (pread(statistics_, text.data(), text.size() - 1, 0) <= 0) return 0;
  const char* second = std::strchr(text.data(), ' ');
  return second != nullptr ? static_cast<double>(std::strtoull(second, nullptr, 10)) * 1e-9 : 0;
}

void Preemption::Start() {
  if (!watching_) return;
  waited_ = Waited();
  computed_ = Computed();
}

double Preemption::Without(double seconds) {
  if (watching_) {
    const double computed = Computed() - computed_;
    // The wait may have been for the subject's own threads, or just outside the sample. So no less
    // is left than the process has computed.
    seconds = std::min(seconds, std::max(seconds - (Waited() - waited_), computed));
  }
  watching_ = seconds >= kLongSampleSeconds;
  return seconds;
}

}  // namespace gradgate::timing
