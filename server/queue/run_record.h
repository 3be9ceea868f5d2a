// A stored run, and the only code that changes its state. Lives within one transaction, and is not
// thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"
#include "server/store/metrics.h"
#include "server/store/runs.h"

namespace gradgate {

class RunRecord {
 public:
  struct Origin {
    std::string request_id;
    std::string schedule;
    // The number of the run to compare with, unless the spec names one.
    int64_t baseline = 0;
  };

  // Stores a new run with a discovery job queued for each step. A run that takes its results from
  // another queues only their reruns, and may have ended when this returns.
  static absl::StatusOr<RunRecord> Create(Transaction& store, const v1::RunSpec& spec,
                                          const Origin& origin, absl::Time now);

  // `row` must have been read in the same transaction.
  RunRecord(Transaction& store, db::RunRow row) : store_(&store), row_(std::move(row)) {}

  int64_t number() const { return row_.number; }
  // Without spec and results.
  const v1::Run& summary() const { return row_.summary; }
  v1::Action ActionOf(const v1::Job& job) const;

  // Accounts for a job that has just left the queue: stores its results or, for a discovery, queues
  // the jobs that follow from it. Ends the run if no job is left. Call Save after the last.
  void Complete(const v1::Job& job, const v1::JobOutcome& outcome, absl::Time now);
  void Save();

  // Drops the jobs that are left. Does nothing to a run that has ended.
  void End(v1::State state, std::string_view message, absl::Time now);

 private:
  const v1::RunSpec& Spec() const;
  // The jobs are of one step. Unless `only_worker` is empty, no other worker may take them.
  void Enqueue(std::span<const v1::Job> jobs, const std::string& only_worker = "");
  void EnqueueDiscovered(int step, const v1::JobOutcome& discovery, absl::Time now);
  void CopyResults(const db::RunRow& source, absl::Time now);
  void StoreOrRerun(const v1::Job& job, v1::Result result, absl::Time now);
  // The second also records it in the timings' history and in the metrics.
  void AddResult(v1::Result& result);
  void StoreResult(v1::Result result, absl::Time now);

  Transaction* store_;
  db::RunRow row_;
  mutable std::optional<v1::RunSpec> spec_;  // Read when first needed.

  // What Save has yet to write.
  db::ResultBatch new_results_;
  db::TotalsBatch totals_;
  std::map<std::string, int64_t> backlog_changes_;  // By device.
};

}  // namespace gradgate
