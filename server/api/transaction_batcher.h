// Runs calls against the store on one thread, and parks those that cannot be answered yet, so that
// a long poll costs no thread. Calls that arrive together share a transaction, and so one flush to
// disk. Thread-safe.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "server/store/database.h"

namespace gradgate {

class TransactionBatcher {
 public:
  struct Call {
    Database::Access access = Database::Access::kRead;
    // Whether it may share a transaction with other calls. If so, an attempt that fails must have
    // written nothing.
    bool batchable = true;
    // Returns whether the call can be answered. `retry` says that an earlier attempt was committed;
    // a retry may change only leases.
    std::function<absl::StatusOr<bool>(Transaction&, bool retry)> attempt;
    // Called once, after the commit. The status is also OK when `max_wait` has passed.
    std::function<void(const absl::Status&)> finish;
    // Whether the caller has disconnected. The call is then finished as Cancelled.
    std::function<bool()> cancelled = [] { return false; };
    // How long it may stay parked.
    absl::Duration max_wait;
    // Parked calls with the same key wait for the same thing, so when one cannot be answered the
    // others are not tried. A call with an empty key is never retried.
    std::string wait_key;
  };

  struct Options {
    // The kind of transaction in which parked calls are retried.
    Database::Access retry_access = Database::Access::kRead;
    // Both run on the batcher's thread: about every 100 ms, and after each commit of a kWrite.
    std::function<void()> tick = [] {};
    std::function<void()> written = [] {};
  };

  TransactionBatcher(Database& database, Options options);
  ~TransactionBatcher() { Close(); }

  // Tries `call` now, and again after each Wake or tick until its `max_wait` has passed.
  void Add(Call call);

  // Something has changed that parked calls may be waiting for.
  void Wake();

  // Finishes all calls, and any that are added later. Those with no answer yet are Unavailable.
  void Close();

 private:
  struct Entry {
    Call call;
    absl::Time deadline;
    bool finished = false;

    void Finish(const absl::Status& status);
  };

  void Serve();
  void AttemptNew(std::vector<Entry> arrived);
  void AttemptGroup(std::span<Entry> group);
  void AttemptParked();
  // Finishes the parked calls that have waited long enough or were cancelled.
  void ExpireParked(absl::Time now);

  Database& database_;
  const Options options_;
  std::vector<Entry> parked_;  // Used only by `thread_`.

  std::mutex mutex_;  // Guards the next three.
  std::vector<Entry> arrived_;
  bool woken_ = false;
  bool closed_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace gradgate
