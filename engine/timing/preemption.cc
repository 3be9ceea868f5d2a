#include "engine/timing/preemption.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <utility>

namespace gradgate::timing {
namespace {

// Asking for CPU time invites the scheduler to switch, which leaves the caches cold. So it is not
// done for samples that are shorter than this.
constexpr double kLongSampleSeconds = 1e-3;

// The core is crowded if the thread waits for more than this fraction of the time that it runs.
constexpr double kCrowdedWait = 0.25;

// The CPU time of all this process's threads, in seconds.
double Computed() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

Preemption::Preemption()
    : statistics_(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)),
      since_(Read()),
      computed_since_(Computed()) {}

Preemption::~Preemption() {
  if (statistics_ >= 0) close(statistics_);
}

Preemption::Account Preemption::Read() const {
  // Nanoseconds on a core, nanoseconds waiting for one, and the number of time slices.
  std::array<char, 128> text{};
  if (pread(statistics_, text.data(), text.size() - 1, 0) <= 0) return {};
  char* second = nullptr;
  const double ran = std::strtod(text.data(), &second);
  return {ran * 1e-9, std::strtod(second, nullptr) * 1e-9};
}

bool Preemption::Crowded() {
  const Account before = std::exchange(since_, Read());
  const double computed = Computed(), ran = since_.ran - before.ran;
  // The subject's own threads may be what it waited for.
  const double own = std::max(0.0, computed - std::exchange(computed_since_, computed) - ran);
  return since_.waited - before.waited - own > kCrowdedWait * ran;
}

void Preemption::Start() {
  if (!watching_) return;
  waited_ = Read().waited;
  computed_ = Computed();
}

double Preemption::Without(double seconds) {
  if (watching_) {
    const double computed = Computed() - computed_;
    // The wait may have been for the subject's own threads, or just outside the sample. So the
    // result is never less than the process's CPU time.
    seconds = std::min(seconds, std::max(seconds - (Read().waited - waited_), computed));
  }
  watching_ = seconds >= kLongSampleSeconds;
  return seconds;
}

}  // namespace gradgate::timing
