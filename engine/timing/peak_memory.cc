#include "engine/timing/peak_memory.h"

#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

namespace gradgate::timing {
namespace {

namespace profiler = torch::profiler::impl;

// Every allocator reports to the thread's profiler state, which autograd hands on to its own
// threads. libtorch takes that state for a profiler's, so this is one that is switched off.
class Tally final : public profiler::ProfilerStateBase {
 public:
  explicit Tally(c10::Device device)
      : ProfilerStateBase(profiler::ProfilerConfig(profiler::ProfilerState::Disabled,
                                                   /*report_input_shapes=*/false,
                                                   /*profile_memory=*/true)),
        device_(device) {}

  int64_t peak() const { return peak_; }

  profiler::ActiveProfilerType profilerType() override {
    return profiler::ActiveProfilerType::NONE;
  }

  void reportMemoryUsage(void* block, int64_t bytes, size_t /*allocated*/, size_t /*reserved*/,
                         c10::Device device) override {
    if (device.type() != device_.type()) return;
    const std::lock_guard lock(state_mutex_);
    if (bytes > 0) {
      held_ += sizes_[block] = bytes;
      peak_ = std::max(peak_, held_);
    } else if (const auto freed = sizes_.extract(block)) {
      held_ -= freed.mapped();
    }
  }

 private:
  const c10::Device device_;
  std::unordered_map<void*, int64_t> sizes_;
  int64_t held_ = 0;
  int64_t peak_ = 0;
};

}  // namespace

int64_t PeakMemory(c10::Device device, const std::function<void()>& work) {
  const auto tally = std::make_shared<Tally>(device);
  const c10::DebugInfoGuard guard(c10::DebugInfoKind::PROFILER_STATE, tally);
  work();
  return tally->peak();
}

}  // namespace gradgate::timing
