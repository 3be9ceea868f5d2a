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

class Waitlist {
 public:
  struct Call {
    Database::Access access = Database::Access::kRead;
    // It may share a transaction, because an attempt that fails has written nothing.
    bool shares = true;
    // Returns whether the call can be answered. `again` says that an earlier attempt was committed;
    // from then on it may change only leases.
    std::function<absl::StatusOr<bool>(Transaction&, bool again)> attempt;
    // Called once, after the commit. OK also when its patience is spent.
    std::function<void(const absl::Status&)> finish;
    // Whether the caller has left. It is then finished as Cancelled.
    std::function<bool()> gone = [] { return false; };
    absl::Duration patience;
    // Parked calls of one kind wait for the same thing, so when one finds nothing the rest are not
    // tried. A call of no kind is never tried again.
    std::string kind;
  };

  struct Options {
    // For parked calls.
    Database::Access access_again = Database::Access::kRead;
    // Both run on the list's thread: about every 100 ms, and after each commit of a kWrite.
    std::function<void()> tick = [] {};
    std::function<void()> written = [] {};
  };

  Waitlist(Database& database, Options options);
  ~Waitlist() { Close(); }

  // Tries `call` now, and again after each Wake or tick until its patience is spent.
  void Add(Call call);

  // Something has changed that parked calls may be waiting for.
  void Wake();

  // Finishes all calls, and later ones at once. Those that have no answer yet are Unavailable.
  void Close();

 private:
  struct Entry {
    Call call;
    absl::Time deadline;
    bool finished = false;

    void Finish(const absl::Status& status);
  };

  void Serve();
  void Admit(std::vector<Entry> arrived);
  void Attempt(std::span<Entry> group);
  void AttemptParked();
  // Finishes the parked calls that have run out of patience or lost their caller.
  void Sweep(absl::Time now);

  Database& database_;
  const Options options_;
  std::vector<Entry> parked_;  // The thread's own.

  std::mutex mutex_;  // Guards the next three.
  std::vector<Entry> arrived_;
  bool woken_ = false;
  bool closed_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace gradgate
