// Compares a run's results with stored ones, and orders reruns until each change is confirmed or
// has gone. Lives within one transaction.
//
// A result that looks changed is not stored. It travels in a job that times the case again, up to
// kMaxRounds in all. If it still stands out and the baseline's own files can be run, a last job
// times the two in turns, which tells a change in the code from one in the machine.
#pragma once

#include <optional>
#include <string>

#include "proto/job.pb.h"
#include "server/regression/history.h"
#include "server/queue/run_record.h"

namespace gradgate {

class Judge {
 public:
  Judge(Transaction& store, const RunRecord& run) : store_(store), run_(run) {}

  // `result` is what `job` came to. Either leaves it as it is to be stored, or returns the rerun
  // that now holds it.
  std::optional<v1::Job> Hear(const v1::Job& job, v1::Result& result) const;

  // Makes inconclusive whatever looked changed in `suspect`.
  static void GiveUp(const std::string& why, v1::Result& suspect);

 private:
  const v1::RunSpec& StepFor(const v1::Result& result) const;
  std::optional<v1::Result> Counterpart(const v1::Result& result) const;
  // NotFound, with the reason, if there is none.
  absl::StatusOr<StoredBaseline> Baseline(const v1::Result& result, v1::Phase phase) const;
  // One more round, of the timing that `result` now has. Returns whether that settles it.
  bool Compare(const v1::Result& result, int64_t timings_in_run, v1::Comparison& comparison) const;
  // The files of the baseline, if timing them again would show what the run's own have changed.
  std::optional<v1::Bundle> RunnableBaseline(const v1::Result& result,
                                             const v1::Comparison& comparison) const;

  Transaction& store_;
  const RunRecord& run_;
};

}  // namespace gradgate
