#include "server/web/failure_counts.h"

#include "common/outcome.h"
#include "common/status_macros.h"
#include "server/web/reading.h"

namespace gradgate {
namespace {

absl::StatusOr<FailureCounter::Counts> CountOneRun(Database& database, const v1::Run& run) {
  FailureCounter::Counts counts;
  RETURN_IF_ERROR(ReadResults(database, run.id(), 0, [&](const v1::Run& page) {
    for (const v1::Result& result : page.results()) {
      if (!Wrong(result.verdict())) continue;
      ++counts[{Wrong(result.baseline_verdict()), run.schedule(), result.subject(), result.dtype(),
                result.device()}];
    }
  }));
  return counts;
}

}  // namespace

absl::StatusOr<FailureCounter::Counts> FailureCounter::Count(Database& database,
                                                             const std::vector<v1::Run>& runs) {
  const absl::MutexLock lock(mutex_);
  std::map<std::string, Counts> before = std::exchange(by_run_, {});
  Counts all;
  for (const v1::Run& run : runs) {
    if (OutcomeOf(run) != Outcome::kWrong) continue;
    if (!before.contains(run.id())) {
      ASSIGN_OR_RETURN(before[run.id()], CountOneRun(database, run));
    }
    const Counts& counts = by_run_[run.id()] = std::move(before[run.id()]);
    all.insert(counts.begin(), counts.end());
  }
  return all;
}

}  // namespace gradgate
