#include "server/failures.h"

#include "absl/time/clock.h"
#include "proto/outcome.h"
#include "proto/status_macros.h"
#include "server/runs.h"

namespace gradgate {
namespace {

// A transaction for each page, so that workers are not kept waiting for the store.
absl::StatusOr<Failures::Counts> Count(Database& database, const v1::Run& run) {
  Failures::Counts counts;
  v1::WatchRunRequest request;
  request.set_run(run.id());
  while (true) {
    ASSIGN_OR_RETURN(const auto page,
                     database.Compute(Database::Access::kRead, [&](Transaction& store) {
                       return ReadRun(store, request, absl::Now());
                     }));
    for (const v1::Result& result : page.run().results()) {
      if (!Wrong(result.verdict())) continue;
      ++counts[{Wrong(result.baseline_verdict()), run.schedule(), result.subject(), result.dtype(),
                result.device()}];
    }
    if (page.complete() || page.run().results().empty()) return counts;
    request.set_cursor(page.cursor());
  }
}

}  // namespace

absl::StatusOr<Failures::Counts> Failures::In(Database& database,
                                              const std::vector<v1::Run>& runs) {
  const absl::MutexLock lock(mutex_);
  std::map<std::string, Counts> before = std::exchange(by_run_, {});
  Counts all;
  for (const v1::Run& run : runs) {
    if (OutcomeOf(run) != Outcome::kWrong) continue;
    if (!before.contains(run.id())) {
      ASSIGN_OR_RETURN(before[run.id()], Count(database, run));
    }
    const Counts& counts = by_run_[run.id()] = std::move(before[run.id()]);
    all.insert(counts.begin(), counts.end());
  }
  return all;
}

}  // namespace gradgate
