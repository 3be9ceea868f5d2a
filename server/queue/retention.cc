#include "server/queue/retention.h"

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/status_macros.h"
#include "server/store/metrics.h"
#include "server/queue/fair_share.h"

namespace gradgate {
namespace {

constexpr absl::Duration kInterval = absl::Hours(1);
// A listing is of no use once it has been printed.
constexpr absl::Duration kListingLifetime = absl::Hours(1);
// Time enough to submit the run that a chunk was uploaded for.
constexpr absl::Duration kLooseChunkLifetime = absl::Hours(24);
// A point is about a hundred bytes, and a drift may take a year to show.
constexpr absl::Duration kPointLifetime = absl::Hours(2 * 365 * 24);
// Few enough that workers are not kept waiting for the store.
constexpr size_t kRunsPerBatch = 20;

// Returns whether more may be left.
bool DropRuns(Transaction& store, absl::Duration kept, absl::Time now) {
  // The newest run stays, so that its number is never given out again.
  const std::vector<Row> runs = store.Run(
      "SELECT number, id FROM runs WHERE state <> $1 "
      "AND (used < $2 OR (action = $3 AND used < $4) OR number NOT IN "
      "(SELECT number FROM runs ORDER BY used DESC, number DESC LIMIT $5)) "
      "AND number < (SELECT max(number) FROM runs) "
      "AND number NOT IN (SELECT baseline FROM runs WHERE state = $1) "
      "AND number NOT IN (SELECT last_run FROM schedules UNION SELECT finished_run FROM schedules) "
      "AND number NOT IN "
      "(SELECT baseline FROM series WHERE schedule IN (SELECT name FROM schedules)) LIMIT $6",
      {v1::STATE_RUNNING, absl::ToUnixMicros(now - kept), v1::ACTION_LIST,
       absl::ToUnixMicros(now - kListingLifetime), kMaxRunsKept, kRunsPerBatch});
  for (const Row& run : runs) {
    store.Run("DELETE FROM results WHERE run = $1", {run[0]});
    store.Run("DELETE FROM specs WHERE run = $1", {run[0]});
    store.Run("DELETE FROM chunk_uses WHERE owner = $1", {run[1]});
    store.Run("DELETE FROM runs WHERE number = $1", {run[0]});
  }
  return runs.size() == kRunsPerBatch;
}

}  // namespace

absl::Status HoldChunks(Transaction& store, const std::string& owner, const v1::Bundle& bundle) {
  store.Run("DELETE FROM chunk_uses WHERE owner = $1", {owner});
  int64_t bytes = 0;
  for (const v1::Bundle::File& file : bundle.files()) {
    for (const std::string& digest : file.chunks()) {
      const auto size =
          store.First("SELECT length(content) FROM chunks WHERE digest = $1", {digest});
      if (!size) {
        return absl::InvalidArgumentError(absl::StrCat(file.path(), " has not been uploaded"));
      }
      RETURN_IF_ERROR(ValidateBundleSize(bundle.files_size(), bytes += (*size)[0].Int()));
      store.Run("INSERT INTO chunk_uses VALUES ($1, $2) ON CONFLICT DO NOTHING", {owner, digest});
    }
  }
  return absl::OkStatus();
}

void SetDaysKept(Transaction& store, int days) {
  store.Run("UPDATE retention SET days = $1, pruned = 0", {days});
}

void Prune(Transaction& store, absl::Time now) {
  const auto due = store.First("SELECT days FROM retention WHERE pruned < $1",
                               {absl::ToUnixMicros(now - kInterval)});
  if (!due || DropRuns(store, absl::Hours(24 * (*due)[0].Int()), now)) return;
  store.Run(
      "DELETE FROM chunks WHERE uploaded < $1 AND digest NOT IN (SELECT digest FROM chunk_uses)",
      {absl::ToUnixMicros(now - kLooseChunkLifetime)});
  const int64_t oldest = absl::ToUnixMicros(now - kPointLifetime);
  store.Run("DELETE FROM points WHERE series IN (SELECT number FROM series WHERE updated < $1)",
            {oldest});
  store.Run("DELETE FROM series WHERE updated < $1", {oldest});
  store.Run(
      "DELETE FROM points WHERE taken < $1 "
      "AND run <> (SELECT baseline FROM series WHERE number = points.series)",
      {oldest});
  ForgetStaleSeries(store, now);
  ForgetStaleCosts(store, now);
  store.Run("UPDATE retention SET pruned = $1", {absl::ToUnixMicros(now)});
}

}  // namespace gradgate
