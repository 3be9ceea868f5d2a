#include "server/api/transaction_batcher.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"

namespace gradgate {
namespace {

using Access = Database::Access;

// Also how soon a change that another process made to SQLite is noticed.
constexpr absl::Duration kTick = absl::Milliseconds(100);
// Bounds how long the first call of a transaction waits for the last.
constexpr ptrdiff_t kMaxGroup = 64;
// After parked calls have been retried, the next retry waits this many times as long as that took.
// So retries use at most a quarter of the thread's time.
constexpr int kSearchPauseFactor = 3;

absl::Status ShuttingDown() { return absl::UnavailableError("it is shutting down"); }

}  // namespace

void TransactionBatcher::Entry::Finish(const absl::Status& status) {
  finished = true;
  call.finish(status);
}

TransactionBatcher::TransactionBatcher(Database& database, Options options)
    : database_(database), options_(std::move(options)), thread_([this] { Serve(); }) {}

void TransactionBatcher::Add(Call call) {
  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    return call.finish(ShuttingDown());
  }
  const absl::Time deadline = absl::Now() + call.max_wait;
  arrived_.push_back({std::move(call), deadline});
  lock.unlock();
  changed_.notify_one();
}

void TransactionBatcher::Wake() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(woken_, true)) changed_.notify_one();
}

void TransactionBatcher::Close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void TransactionBatcher::Serve() {
  absl::Time next_tick = absl::Now(), next_search = next_tick;
  bool search = false;
  for (bool closed = false; !closed;) {
    std::unique_lock lock(mutex_);
    const absl::Duration pause =
        (search ? std::min(next_search, next_tick) : next_tick) - absl::Now();
    changed_.wait_for(lock, absl::ToChronoMicroseconds(std::min(pause, kTick)),
                      [this] { return woken_ || closed_ || !arrived_.empty(); });
    std::vector<Entry> arrived = std::exchange(arrived_, {});
    search |= std::exchange(woken_, false);
    closed = closed_;
    lock.unlock();

    if (const absl::Time start = absl::Now(); search && start >= next_search) {
      AttemptParked();
      search = false;
      next_search = absl::Now() + kSearchPauseFactor * (absl::Now() - start);
    }
    // New calls go before the tick, which would expire the leases that their heartbeats extend.
    AttemptNew(std::move(arrived));
    // The clock may also have been set back.
    if (const absl::Time now = absl::Now(); now >= next_tick || next_tick - now > kTick) {
      ExpireParked(now);
      options_.tick();
      next_tick = now + kTick;
      next_search = now;
      search = true;
    }
  }
  for (Entry& entry : std::exchange(parked_, {})) entry.Finish(ShuttingDown());
}

void TransactionBatcher::AttemptNew(std::vector<Entry> arrived) {
  for (auto first = arrived.begin(); first != arrived.end();) {
    auto last = first + 1;
    while (first->call.batchable && last != arrived.end() && last->call.batchable &&
           last - first < kMaxGroup) {
      ++last;
    }
    AttemptGroup({first, last});
    first = last;
  }
  for (Entry& entry : arrived) {
    if (!entry.finished) parked_.push_back(std::move(entry));
  }
}

void TransactionBatcher::AttemptGroup(std::span<Entry> group) {
  Access access = Access::kRead;
  for (const Entry& entry : group) access = std::max(access, entry.call.access);
  std::vector<absl::StatusOr<bool>> answers;
  const absl::Status status = database_.Transact(access, [&](Transaction& store) {
    for (Entry& entry : group) {
      // A caller that has disconnected must not be leased a job.
      answers.push_back(entry.call.cancelled() ? absl::CancelledError()
                                               : entry.call.attempt(store, false));
    }
    return group.size() == 1 ? answers[0].status() : absl::OkStatus();
  });
  if (!status.ok() && !absl::IsUnavailable(status) && group.size() > 1) {
    // One call made the whole transaction fail. Run each alone, so that the others succeed.
    for (size_t i = 0; i < group.size(); ++i) AttemptGroup(group.subspan(i, 1));
    return;
  }
  if (status.ok() && access == Access::kWrite) options_.written();
  for (size_t i = 0; i < group.size(); ++i) {
    const absl::StatusOr<bool> done = status.ok() ? answers[i] : status;
    if (done.value_or(true) || group[i].call.max_wait <= absl::ZeroDuration()) {
      group[i].Finish(done.status());
    }
  }
}

void TransactionBatcher::AttemptParked() {
  if (std::ranges::all_of(parked_,
                          [](const Entry& entry) { return entry.call.wait_key.empty(); })) {
    return;
  }
  std::vector<std::pair<Entry*, absl::Status>> answered;
  const absl::Status status = database_.Transact(options_.retry_access, [&](Transaction& store) {
    absl::flat_hash_set<std::string_view> unanswered = {""};
    for (Entry& entry : parked_) {
      if (unanswered.contains(entry.call.wait_key) || entry.call.cancelled()) continue;
      const absl::StatusOr<bool> done = entry.call.attempt(store, true);
      if (done.value_or(true)) {
        answered.emplace_back(&entry, done.status());
      } else {
        unanswered.insert(entry.call.wait_key);
      }
    }
    return absl::OkStatus();
  });
  for (const auto& [entry, own_status] : answered) entry->Finish(status.ok() ? own_status : status);
  std::erase_if(parked_, std::mem_fn(&Entry::finished));
}

void TransactionBatcher::ExpireParked(absl::Time now) {
  for (Entry& entry : parked_) {
    if (entry.call.cancelled()) {
      entry.Finish(absl::CancelledError());
    } else if (now >= entry.deadline) {
      entry.Finish(absl::OkStatus());
    }
  }
  std::erase_if(parked_, std::mem_fn(&Entry::finished));
}

}  // namespace gradgate
