// Reads the store as a client would: through the bodies of the API's calls. Thread-safe.
#pragma once

#include <string>

#include "common/status_macros.h"
#include "server/queue/runs.h"

namespace gradgate {

template <typename Handler, typename Request>
auto Read(Database& database, Handler handler, const Request& request) {
  const absl::Time now = database.Now();
  return database.Compute(Database::Access::kRead,
                          [&](Transaction& store) { return handler(store, request, now); });
}

// Calls `visit` with the run and one page of its results at a time, skipping the first `cursor`
// results. It is called at least once.
// Each page is a transaction, so that workers are not kept waiting for the store.
template <typename Visit>
absl::Status ReadResults(Database& database, const std::string& id, int64_t cursor, Visit visit) {
  v1::WatchRunRequest request;
  request.set_run(id);
  request.set_cursor(cursor);
  while (true) {
    ASSIGN_OR_RETURN(v1::WatchRunResponse page, Read(database, ReadRun, request));
    const bool last = page.complete() || page.run().results().empty();
    request.set_cursor(page.cursor());
    visit(*page.mutable_run());
    if (last) return absl::OkStatus();
  }
}

}  // namespace gradgate
