// Counts the failed and crashed cases in each schedule's last finished run. Caches the counts, so
// that each run is read once. Thread-safe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "proto/run.pb.h"
#include "server/store/database.h"

namespace gradgate {

class FailureCounter {
 public:
  struct Key {
    // These cases were wrong in the run before, too.
    bool old = false;
    std::string schedule;
    std::string subject;
    v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
    std::string device;

    auto operator<=>(const Key&) const = default;
  };
  // Numbers of cases, the new failures first.
  using Counts = std::map<Key, int>;

  // `runs` are the summaries of finished runs. Other runs are dropped from the cache.
  absl::StatusOr<Counts> Count(Database& database, const std::vector<v1::Run>& runs);

 private:
  absl::Mutex mutex_;
  std::map<std::string, Counts> by_run_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gradgate
