// The table `retention`, and the deletion of old rows from all tables. Every function works within
// the caller's transaction.
#pragma once

#include <optional>

#include "absl/time/time.h"
#include "server/store/database.h"

namespace gradgate::db {

// The period is in the store, so that all processes which share it delete the same runs. Setting it
// also makes pruning due.
void SetDaysKept(Transaction& store, int days);

// How long runs are kept. Nothing if the store has been pruned since `time`.
std::optional<absl::Duration> RunLifetimeUnlessPrunedSince(Transaction& store, absl::Time time);
void SetLastPruned(Transaction& store, absl::Time now);

// A run is old if any one of these says so.
struct RunLimits {
  absl::Time used_before;
  // For the runs of `gradgate list`.
  absl::Time listing_used_before;
  // It is not among this many most recently used runs.
  int max_runs = 0;
};
// Deletes up to `batch` old runs with their results, and returns how many. It keeps unfinished runs
// and their baselines, each schedule's last runs and baselines, and the newest run, whose number
// must not be given out again.
int DeleteOldRuns(Transaction& store, const RunLimits& limits, int batch);

// Those that no run or schedule uses.
void DeleteUnusedChunks(Transaction& store, absl::Time uploaded_before);
// Keeps the baseline point of a series that has newer points.
void DeleteOldPoints(Transaction& store, absl::Time taken_before);
// The latest verdicts and timings that /metrics shows.
void DeleteOldLatestResults(Transaction& store, absl::Time updated_before);
void DeleteOldCosts(Transaction& store, absl::Time updated_before);

}  // namespace gradgate::db
