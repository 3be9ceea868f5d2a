// Compares a run's results with stored ones, and asks for reruns until each change is confirmed or
// has disappeared. Lives within one transaction, and is not thread-safe.
//
// A result that looks changed is not stored yet. It goes into a job (as `Job.suspect`) that times
// the case again, up to kMaxRounds in all. If it still looks changed and the baseline's own files
// can be run, a last job times the old and the new files interleaved. That tells a change in the
// code from a change in the machine.
#pragma once

#include <optional>
#include <string>

#include "proto/job.pb.h"
#include "server/regression/history.h"
#include "server/store/runs.h"

namespace gradgate {

class RegressionDetector {
 public:
  // `spec` is the run's. Both must outlive this.
  RegressionDetector(Transaction& store, const db::RunRow& run, const v1::RunSpec& spec)
      : store_(store), run_(run), spec_(spec) {}

  // `result` is one of `job`'s. Either updates it to what is to be stored, or returns a rerun that
  // now holds it.
  std::optional<v1::Job> OnResult(const v1::Job& job, v1::Result& result) const;

  // Makes every comparison of `result` that looks changed inconclusive.
  static void MarkInconclusive(const std::string& why, v1::Result& result);

 private:
  const v1::RunSpec& StepFor(const v1::Result& result) const;
  // The baseline run's result for the same case, setting and sizes.
  std::optional<v1::Result> BaselineResult(const v1::Result& result) const;
  // NotFound, with the reason, if there is none.
  absl::StatusOr<StoredBaseline> Baseline(const v1::Result& result, v1::Phase phase) const;
  // Updates `comparison` with the timing that `result` now has. Returns whether it is final.
  bool AddRound(const v1::Result& result, int64_t timings_in_run, v1::Comparison& comparison) const;
  // The baseline's files, if they differ from the run's and can be timed under the same PyTorch.
  std::optional<v1::Bundle> RunnableBaseline(const v1::Result& result,
                                             const v1::Comparison& comparison) const;

  Transaction& store_;
  const db::RunRow& run_;
  const v1::RunSpec& spec_;
};

}  // namespace gradgate
