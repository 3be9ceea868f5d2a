#include "server/queue/workers.h"

#include "absl/strings/str_cat.h"
#include "common/steps.h"
#include "server/store/jobs.h"
#include "server/store/workers.h"

namespace gradgate {
namespace {

// These bound what one worker can make the store hold.
constexpr size_t kMaxIdBytes = 256;
constexpr size_t kMaxWorkerBytes = 8 << 10;
constexpr int kMaxDevices = 16;
// Enough to tell tokens apart.
constexpr size_t kDigestDigits = 16;

}  // namespace

LeaseHolder LeaseHolder::Of(const std::string& token_digest, const v1::Worker& worker) {
  return {absl::StrCat(token_digest.substr(0, kDigestDigits), " ", worker.id())};
}

absl::Status Validate(const v1::Worker& worker) {
  if (worker.id().empty() || worker.id().size() > kMaxIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a worker's id has 1 to ", kMaxIdBytes, " bytes"));
  }
  if (worker.ByteSizeLong() > kMaxWorkerBytes || worker.devices_size() > kMaxDevices) {
    return absl::InvalidArgumentError(absl::StrCat("a worker has at most ", kMaxDevices,
                                                   " kinds of device and ", kMaxWorkerBytes >> 10,
                                                   " KiB of labels"));
  }
  return absl::OkStatus();
}

void MarkAlive(Transaction& store, const LeaseHolder& holder, const v1::Worker& worker,
               absl::Time now) {
  db::UpsertWorker(store, holder.name, worker, now, /*stale=*/now - kRenewalInterval);
}

void ForgetSilentWorkers(Transaction& store, absl::Time now) {
  db::DeleteWorkersSeenBefore(store, now - kLeaseDuration);
  db::ClearStaleReservations(store);
}

std::vector<v1::Worker> LiveWorkers(Transaction& store, const std::string& pool, absl::Time now) {
  return db::WorkersSeenSince(store, pool, now - kLeaseDuration);
}

std::set<std::string> OfferedDevices(Transaction& store, const v1::Worker& needs, absl::Time now) {
  std::set<std::string> devices;
  for (const v1::Worker& worker : LiveWorkers(store, needs.pool(), now)) {
    if (!Suits(worker.labels(), worker.torch_build(), needs.labels())) continue;
    devices.insert(worker.devices().begin(), worker.devices().end());
  }
  return devices;
}

}  // namespace gradgate
