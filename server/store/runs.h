// The tables `runs`, `specs` and `results`. A run has a number, which other tables refer to, and an
// id, which users see. Every function works within the caller's transaction.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/service.pb.h"
#include "server/store/database.h"

namespace gradgate::db {

struct RunRow {
  bool running() const { return summary.state() == v1::STATE_RUNNING; }
  int64_t result_count() const;

  int64_t number = 0;
  v1::Action action = v1::ACTION_UNSPECIFIED;
  // Without spec and results.
  v1::Run summary;
  // The pool and the labels that a worker needs to take its jobs.
  v1::Worker needs;
  // The number of the run that it is compared with, or 0.
  int64_t baseline = 0;
};

// Stores a run and its spec, and returns its number. `run.number` is ignored, and `request_id` may
// be empty.
int64_t InsertRun(Transaction& store, const RunRow& run, const v1::RunSpec& spec,
                  const std::string& request_id, absl::Time now);

// Both return an empty value if there is no run with that number.
RunRow LoadRun(Transaction& store, int64_t number);
v1::RunSpec LoadSpec(Transaction& store, int64_t number);

// By id, or by a prefix that only one id has.
absl::StatusOr<RunRow> FindRun(Transaction& store, const std::string& id);
std::optional<RunRow> FindRunByRequestId(Transaction& store, const std::string& request_id);
// Frees the id for another run.
void ClearRequestId(Transaction& store, int64_t number);
bool RunIdExists(Transaction& store, const std::string& id);

// The newest first. Leaves out the runs of `gradgate list`.
std::vector<RunRow> LatestRuns(Transaction& store, int limit);

void UpdateSummary(Transaction& store, int64_t number, const v1::Run& summary);

// Retention counts a run's age from its last use.
void SetLastUse(Transaction& store, int64_t number, absl::Time now);

// Changes the run's row without changing its meaning, so that the commit has to flush the log.
void TouchRun(Transaction& store, int64_t number);

struct PrivateRun {
  int64_t number = 0;
  std::string pool;
};
std::vector<PrivateRun> UnfinishedPrivateRuns(Transaction& store, absl::Time created_before);

struct RunQuery {
  std::string pool;
  // The id of a run to put first, after only those that have had no slot time. May be empty.
  std::string preferred;
  bool only_with_queued_jobs = false;
  int limit = INT32_MAX;
};
struct RunCandidate {
  int64_t number = 0;
  std::string id;
  v1::Worker needs;
};
// The pool's unfinished runs, the smallest share first. Schedules' runs come after all others.
std::vector<RunCandidate> RunsByShare(Transaction& store, const RunQuery& query);

// The run's share of recent slot time, which server/queue/fair_share.h defines. Locks the row, and
// returns nothing if another transaction has locked it.
std::optional<double> LockShare(Transaction& store, int64_t number);
void SetShare(Transaction& store, int64_t number, double share, absl::Time now);

// Collects new results, so that a few statements insert them all. Not thread-safe.
class ResultBatch {
 public:
  // A run's positions start at 1. `key` must be Indexable.
  void Add(int64_t run, int64_t position, std::string key, const v1::Result& result);
  // Inserts the results, and empties the batch.
  void Save(Transaction& store);

 private:
  std::vector<Row> rows_;
};

// Reads up to `limit` results that follow the position `after`. Gives each to `visit`, in order and
// with its stored size, until that returns false. `visit` may use the transaction. Returns whether
// there were any.
bool VisitResults(Transaction& store, int64_t run, int64_t after, int64_t limit,
                  const std::function<bool(v1::Result, size_t bytes)>& visit);

std::vector<v1::Result> ResultsWithKey(Transaction& store, int64_t run, const std::string& key);

void ReplaceResult(Transaction& store, int64_t run, int64_t position, const v1::Result& result);

}  // namespace gradgate::db
