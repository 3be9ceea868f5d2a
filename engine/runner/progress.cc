#include "engine/runner/progress.h"

#include <utility>

#include "absl/time/clock.h"

namespace gradgate {
namespace {

constexpr absl::Duration kInterval = absl::Milliseconds(100);

}  // namespace

ProgressReporter::ProgressReporter(ProgressListener listener, std::function<v1::Result()> so_far)
    : listener_(std::move(listener)), so_far_(std::move(so_far)) {}

void ProgressReporter::Begin(std::string stage, Sizes swept_sizes) {
  progress_ = {std::move(stage), std::move(swept_sizes)};
  Send(absl::Now() - last_result_ > kInterval);
}

void ProgressReporter::Continue() {
  if (absl::Now() - last_sent_ > kInterval) Send(absl::Now() - last_result_ > kInterval);
}

void ProgressReporter::Flush() { Send(true); }

void ProgressReporter::Send(bool with_result) {
  last_sent_ = absl::Now();
  if (!listener_) return;
  if (with_result) last_result_ = last_sent_;
  progress_.so_far = with_result ? std::optional(so_far_()) : std::nullopt;
  listener_(progress_);
}

}  // namespace gradgate
