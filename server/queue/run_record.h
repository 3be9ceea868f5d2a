// A stored run, and the only code that changes its state. Lives within one transaction.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"
#include "server/store/metrics.h"

namespace gradgate {

class RunRecord {
 public:
  struct Origin {
    std::string request_id;
    std::string schedule;
    // The number of the run to compare with, unless the spec names one.
    int64_t baseline = 0;
  };

  // Stores a new run with a discovery job queued for each step. One that takes its results from
  // another has only their reruns queued, and may have ended already.
  static absl::StatusOr<RunRecord> Create(Transaction& store, const v1::RunSpec& spec,
                                          Origin origin, absl::Time now);
  static RunRecord Load(Transaction& store, int64_t number);
  // By id, or by a start of one that no other id shares.
  static absl::StatusOr<RunRecord> Find(Transaction& store, const std::string& id);

  int64_t number() const { return number_; }
  // The pool and the labels that a worker needs to take its jobs.
  const v1::Worker& needs() const { return needs_; }
  // The number of the run that it is compared with, or 0.
  int64_t baseline() const { return baseline_; }
  // Without spec and results.
  const v1::Run& summary() const { return summary_; }
  bool running() const { return summary_.state() == v1::STATE_RUNNING; }
  int64_t results() const;
  const v1::RunSpec& Spec() const;
  v1::Action ActionOf(const v1::Job& job) const;

  // Accounts for a job that has just left the queue: stores its results or, for a discovery, queues
  // the jobs that follow from it. Ends the run if no job is left. Call Save after the last.
  void Complete(const v1::Job& job, const v1::JobOutcome& outcome, absl::Time now);
  void Save();

  // Drops the jobs that are left. Does nothing to a run that has ended.
  void End(v1::State state, std::string_view message, absl::Time now);

 private:
  RunRecord(Transaction& store, int64_t number) : store_(&store), number_(number) {}

  // The jobs are of one step.
  void Enqueue(std::span<const v1::Job> jobs);
  void Expand(int step, const v1::JobOutcome& discovery, absl::Time now);
  void TakeResults(const RunRecord& source, absl::Time now);
  // Stores the result, or queues its rerun.
  void Admit(const v1::Job& job, v1::Result result, absl::Time now);
  void Append(v1::Result result, absl::Time now);

  Transaction* store_;
  int64_t number_;
  v1::Worker needs_;
  int64_t baseline_ = 0;
  v1::Action action_ = v1::ACTION_UNSPECIFIED;
  v1::Run summary_;
  mutable std::optional<v1::RunSpec> spec_;  // Read when first needed.

  // What Save has yet to write.
  std::vector<Row> new_results_;
  std::map<std::string, int64_t> backlog_changes_;  // By device.
  Totals totals_;
};

}  // namespace gradgate
