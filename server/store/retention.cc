#include "server/store/retention.h"

#include "proto/run.pb.h"
#include "server/store/chunks.h"

namespace gradgate::db {

void SetDaysKept(Transaction& store, int days) {
  store.Run("UPDATE retention SET days = $1, pruned = 0", {days});
}

std::optional<absl::Duration> RunLifetimeUnlessPrunedSince(Transaction& store, absl::Time time) {
  const auto row = store.First("SELECT days FROM retention WHERE pruned < $1", {time});
  if (!row) return std::nullopt;
  return absl::Hours(24) * (*row)[0].Int();
}

void SetLastPruned(Transaction& store, absl::Time now) {
  store.Run("UPDATE retention SET pruned = $1", {now});
}

int DeleteOldRuns(Transaction& store, const RunLimits& limits, int batch) {
  const std::vector<Row> runs = store.Run(
      "SELECT number, id FROM runs WHERE state <> $1 "
      "AND (used < $2 OR (action = $3 AND used < $4) OR number NOT IN "
      "(SELECT number FROM runs ORDER BY used DESC, number DESC LIMIT $5)) "
      "AND number < (SELECT max(number) FROM runs) "
      "AND number NOT IN (SELECT baseline FROM runs WHERE state = $1) "
      "AND number NOT IN (SELECT last_run FROM schedules UNION SELECT finished_run FROM schedules) "
      "AND number NOT IN "
      "(SELECT baseline FROM series WHERE schedule IN (SELECT name FROM schedules)) LIMIT $6",
      {v1::STATE_RUNNING, limits.used_before, v1::ACTION_LIST, limits.listing_used_before,
       limits.max_runs, batch});
  for (const Row& run : runs) {
    store.Run("DELETE FROM results WHERE run = $1", {run[0]});
    store.Run("DELETE FROM specs WHERE run = $1", {run[0]});
    DeleteChunkUses(store, run[1].Text());
    store.Run("DELETE FROM runs WHERE number = $1", {run[0]});
  }
  return static_cast<int>(runs.size());
}

void DeleteUnusedChunks(Transaction& store, absl::Time uploaded_before) {
  store.Run(
      "DELETE FROM chunks WHERE uploaded < $1 AND digest NOT IN (SELECT digest FROM chunk_uses)",
      {uploaded_before});
}

void DeleteOldPoints(Transaction& store, absl::Time taken_before) {
  store.Run("DELETE FROM points WHERE series IN (SELECT number FROM series WHERE updated < $1)",
            {taken_before});
  store.Run("DELETE FROM series WHERE updated < $1", {taken_before});
  store.Run(
      "DELETE FROM points WHERE taken < $1 "
      "AND run <> (SELECT baseline FROM series WHERE number = points.series)",
      {taken_before});
}

void DeleteOldLatestResults(Transaction& store, absl::Time updated_before) {
  store.Run("DELETE FROM latest_checks WHERE updated < $1", {updated_before});
  store.Run("DELETE FROM latest_timings WHERE updated < $1", {updated_before});
}

void DeleteOldCosts(Transaction& store, absl::Time updated_before) {
  store.Run("DELETE FROM costs WHERE updated < $1", {updated_before});
}

}  // namespace gradgate::db
