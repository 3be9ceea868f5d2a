#include "server/janitor.h"

#include "server/leases.h"
#include "server/retention.h"
#include "server/roster.h"

namespace gradgate {

absl::Status Janitor::Tick(absl::Time now) {
  const bool starting = !last_round_.has_value();
  const absl::Duration gap = absl::AbsDuration(now - last_round_.value_or(absl::InfinitePast()));
  if (gap < absl::Seconds(1)) return absl::OkStatus();
  last_round_ = now;
  // While the coordinator was down or asleep nobody could call, so silence proves nothing yet.
  if (gap > kLease / 2) awake_since_ = now;
  const bool listened = now - awake_since_ >= kLease;

  return database_.Transact(Database::Access::kWrite, [&](Transaction& store) {
    if (listened || starting) CancelOrphans(store, now);
    Prune(store, now);
    if (!listened) return absl::OkStatus();
    ExpireLeases(store, now);
    ForgetSilentWorkers(store, now);
    return absl::OkStatus();
  });
}

}  // namespace gradgate
