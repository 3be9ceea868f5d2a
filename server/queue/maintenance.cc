#include "server/queue/maintenance.h"

#include "server/queue/leases.h"
#include "server/queue/retention.h"

namespace gradgate {

void Janitor::NoteHangUp(Transaction& store, const Holder& holder, absl::Time now) {
  ShortenLeases(store, holder, now);
  hang_ups_.emplace_back(now + kHangUpGrace, holder);
}

absl::StatusOr<bool> Janitor::Tick(absl::Time now) {
  const auto hang_up_due = [&] { return !hang_ups_.empty() && hang_ups_.front().first < now; };
  const bool starting = !last_round_.has_value();
  const absl::Duration gap = absl::AbsDuration(now - last_round_.value_or(absl::InfinitePast()));
  if (gap < absl::Seconds(1) && !hang_up_due()) return false;
  last_round_ = now;
  // While the coordinator or the store was down or asleep nobody could call, so silence proves
  // nothing yet.
  if (gap > kLease / 2) awake_since_ = now;
  const bool listened = now - awake_since_ >= kLease;

  absl::Status status = database_.Transact(Database::Access::kWrite, [&](Transaction& store) {
    for (; hang_up_due(); hang_ups_.pop_front()) {
      ExpireLeasesOf(store, hang_ups_.front().second, now);
    }
    if (listened || starting) CancelOrphans(store, now);
    Prune(store, now);
    if (!listened) return absl::OkStatus();
    ExpireLeases(store, now);
    ForgetSilentWorkers(store, now);
    return absl::OkStatus();
  });
  if (status.ok()) return true;
  awake_since_ = now;
  hang_ups_.clear();
  return status;
}

}  // namespace gradgate
