// A stored run, and the only code that changes its state. Lives within one transaction.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/job.pb.h"
#include "server/database.h"

namespace gradgate {

class RunRecord {
 public:
  // Stores a new run with its discovery job queued.
  static RunRecord Create(Transaction& store, const v1::RunSpec& spec,
                          const std::string& request_id, absl::Time now);
  static RunRecord Load(Transaction& store, int64_t number);
  // By id, or by a start of one that no other id shares.
  static absl::StatusOr<RunRecord> Find(Transaction& store, const std::string& id);

  int64_t number() const { return number_; }
  const std::string& pool() const { return pool_; }
  // Without spec and results.
  const v1::Run& summary() const { return summary_; }
  bool running() const { return summary_.state() == v1::STATE_RUNNING; }
  int64_t results() const;
  v1::RunSpec Spec() const;

  // Accounts for a job that has just left the queue: stores its results or, for a discovery, queues
  // the jobs that follow from it. Ends the run if no job is left.
  void Complete(const v1::Job& job, const v1::JobOutcome& outcome, absl::Time now);

  // Drops the jobs that are left. Does nothing to a run that has ended.
  void End(v1::State state, std::string_view message, absl::Time now);

 private:
  RunRecord(Transaction& store, int64_t number) : store_(&store), number_(number) {}

  void Enqueue(const v1::Job& job);
  void Expand(const v1::JobOutcome& discovery, absl::Time now);
  void Append(v1::Result result, absl::Time now);
  void Save();

  Transaction* store_;
  int64_t number_;
  std::string pool_;
  v1::Action action_ = v1::ACTION_UNSPECIFIED;
  v1::Run summary_;
};

}  // namespace gradgate
