#include "server/waitlist.h"

#include <utility>

#include "absl/time/clock.h"

namespace gradgate {
namespace {

// Also how soon a change that another process made to the store is noticed.
constexpr absl::Duration kTick = absl::Milliseconds(100);

}  // namespace

Waitlist::Waitlist(std::function<void()> tick)
    : tick_(std::move(tick)), thread_([this] { Serve(); }) {}

void Waitlist::Add(absl::Duration patience, Attempt attempt) {
  {
    const absl::MutexLock lock(mutex_);
    if (!closed_) return arrived_.push_back({absl::Now() + patience, std::move(attempt)});
  }
  attempt(true);
}

void Waitlist::Wake() {
  const absl::MutexLock lock(mutex_);
  woken_ = true;
}

void Waitlist::Close() {
  {
    const absl::MutexLock lock(mutex_);
    closed_ = true;
  }
  if (thread_.joinable()) thread_.join();
}

void Waitlist::Serve() {
  std::vector<Call> parked;
  absl::Time next_tick = absl::InfinitePast();
  for (bool closed = false; !closed;) {
    std::vector<Call> arrived;
    bool retry = false;
    {
      const auto busy = [this] { return woken_ || closed_ || !arrived_.empty(); };
      const absl::MutexLock lock(mutex_);
      mutex_.AwaitWithDeadline(absl::Condition(&busy), next_tick);
      arrived.swap(arrived_);
      closed = closed_;
      retry = std::exchange(woken_, false) || closed;
    }
    const absl::Time now = absl::Now();
    if (now >= next_tick) {
      tick_();
      next_tick = now + kTick;
      retry = true;
    }
    const auto answer = [&](const Call& call) {
      return call.attempt(closed || now >= call.deadline);
    };
    if (retry) std::erase_if(parked, answer);
    for (Call& call : arrived) {
      if (!answer(call)) parked.push_back(std::move(call));
    }
  }
}

}  // namespace gradgate
