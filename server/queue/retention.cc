#include "server/queue/retention.h"

#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/status_macros.h"
#include "server/store/chunks.h"
#include "server/store/retention.h"

namespace gradgate {
namespace {

constexpr absl::Duration Days(int days) { return absl::Hours(24 * days); }

constexpr absl::Duration kPruneInterval = absl::Hours(1);
// The run of a `gradgate list` is of no use once it has been printed.
constexpr absl::Duration kListingLifetime = absl::Hours(1);
// Time enough to submit the run that a chunk was uploaded for.
constexpr absl::Duration kUnusedChunkLifetime = Days(1);
// A point is about a hundred bytes, and a drift may take a year to show.
constexpr absl::Duration kPointLifetime = Days(2 * 365);
// A subject that a weekly schedule runs stays in /metrics, even if one run is missed.
constexpr absl::Duration kLatestResultLifetime = Days(14);
// A forgotten cost only changes the order of jobs.
constexpr absl::Duration kCostLifetime = Days(30);
// Few enough that workers are not kept waiting for the store.
constexpr int kRunsPerBatch = 20;

}  // namespace

absl::Status RetainChunks(Transaction& store, const std::string& owner, const v1::Bundle& bundle) {
  db::DeleteChunkUses(store, owner);
  int64_t bytes = 0;
  for (const v1::Bundle::File& file : bundle.files()) {
    for (const std::string& digest : file.chunks()) {
      const std::optional<int64_t> size = db::ChunkSize(store, digest);
      if (!size) {
        return absl::InvalidArgumentError(absl::StrCat(file.path(), " has not been uploaded"));
      }
      RETURN_IF_ERROR(ValidateBundleSize(bundle.files_size(), bytes += *size));
      db::AddChunkUse(store, owner, digest);
    }
  }
  return absl::OkStatus();
}

void Prune(Transaction& store, absl::Time now) {
  const std::optional<absl::Duration> lifetime =
      db::RunLifetimeUnlessPrunedSince(store, now - kPruneInterval);
  if (!lifetime) return;
  const db::RunLimits limits{.used_before = now - *lifetime,
                             .listing_used_before = now - kListingLifetime,
                             .max_runs = kMaxRunsKept};
  // After a full batch, the next call goes on.
  if (db::DeleteOldRuns(store, limits, kRunsPerBatch) == kRunsPerBatch) return;
  db::DeleteUnusedChunks(store, now - kUnusedChunkLifetime);
  db::DeleteOldPoints(store, now - kPointLifetime);
  db::DeleteOldLatestResults(store, now - kLatestResultLifetime);
  db::DeleteOldCosts(store, now - kCostLifetime);
  db::SetLastPruned(store, now);
}

}  // namespace gradgate
