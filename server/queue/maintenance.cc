#include "server/queue/maintenance.h"

#include "server/queue/leases.h"
#include "server/queue/retention.h"

namespace gradgate {
namespace {

// Short next to kLeaseDuration, so that a lease expires soon after its time.
constexpr absl::Duration kRoundInterval = absl::Seconds(1);

}  // namespace

void Maintenance::OnDisconnect(Transaction& store, const LeaseHolder& holder, absl::Time now) {
  ShortenLeases(store, holder, now);
  disconnects_.emplace_back(now + kDisconnectGrace, holder);
}

absl::StatusOr<bool> Maintenance::Tick(absl::Time now) {
  const auto grace_ended = [&] {
    return !disconnects_.empty() && disconnects_.front().first < now;
  };
  const bool starting = !last_round_.has_value();
  const absl::Duration gap = absl::AbsDuration(now - last_round_.value_or(absl::InfinitePast()));
  if (gap < kRoundInterval && !grace_ended()) return false;
  last_round_ = now;
  // No worker could call while the coordinator or the store was down or suspended. So a silent
  // worker counts as lost only after both have been available for a whole lease.
  if (gap > kLeaseDuration / 2) available_since_ = now;
  const bool may_expire = now - available_since_ >= kLeaseDuration;

  absl::Status status = database_.Transact(Database::Access::kWrite, [&](Transaction& store) {
    for (; grace_ended(); disconnects_.pop_front()) {
      ExpireLeasesOf(store, disconnects_.front().second, now);
    }
    if (may_expire || starting) CancelAbandonedRuns(store, now);
    Prune(store, now);
    if (!may_expire) return absl::OkStatus();
    ExpireLeases(store, now);
    ForgetSilentWorkers(store, now);
    return absl::OkStatus();
  });
  if (status.ok()) return true;
  available_since_ = now;
  disconnects_.clear();
  return status;
}

}  // namespace gradgate
