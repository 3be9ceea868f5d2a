// Caches the runs whose pages were opened last, with only the fields that a run's page shows. A
// stored result never changes, so each is read once however often a page refreshes. Thread-safe.
#pragma once

#include <functional>
#include <list>
#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "proto/run.pb.h"
#include "server/store/database.h"

namespace gradgate {

class RunCache {
 public:
  explicit RunCache(Database& database) : database_(database) {}

  // Brings the run up to date and passes it to `visit`. Other callers wait meanwhile.
  absl::Status With(const std::string& id, const std::function<void(const v1::Run&)>& visit);

 private:
  Database& database_;
  absl::Mutex mutex_;
  // The latest first.
  std::list<v1::Run> runs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gradgate
