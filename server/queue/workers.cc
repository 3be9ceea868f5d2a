#include "server/queue/workers.h"

#include "absl/strings/str_cat.h"
#include "common/steps.h"

namespace gradgate {
namespace {

constexpr size_t kMaxIdBytes = 256;
constexpr size_t kMaxWorkerBytes = 8 << 10;
constexpr int kMaxDevices = 16;
// Enough to tell tokens apart.
constexpr size_t kDigestDigits = 16;

}  // namespace

Holder Holder::Of(const std::string& token_digest, const v1::Worker& worker) {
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

void MarkAlive(Transaction& store, const Holder& holder, const v1::Worker& worker, absl::Time now) {
  store.Run(
      "INSERT INTO workers VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (holder) DO UPDATE SET pool = $3, seen = $4, worker = $5 WHERE workers.seen < "
      "$6",
      {holder.name, worker.id(), worker.pool(), absl::ToUnixMicros(now), worker,
       absl::ToUnixMicros(now - kRenewal)});
}

void MarkSilentSince(Transaction& store, const Holder& holder, absl::Time time) {
  store.Run("UPDATE workers SET seen = $2 WHERE holder = $1 AND seen > $2",
            {holder.name, absl::ToUnixMicros(time)});
}

void MarkGone(Transaction& store, const Holder& holder) {
  store.Run("DELETE FROM workers WHERE holder = $1", {holder.name});
}

void ForgetSilentWorkers(Transaction& store, absl::Time now) {
  store.Run("DELETE FROM workers WHERE seen < $1", {absl::ToUnixMicros(now - kLease)});
  store.Run(
      "UPDATE jobs SET only_worker = '' WHERE only_worker <> '' AND only_worker NOT IN (SELECT id "
      "FROM workers)",
      {});
}

std::vector<v1::Worker> LiveWorkers(Transaction& store, const std::string& pool, absl::Time now) {
  std::vector<v1::Worker> workers;
  for (const Row& row :
       store.Run("SELECT worker FROM workers WHERE pool = $1 AND seen >= $2 ORDER BY id",
                 {pool, absl::ToUnixMicros(now - kLease)})) {
    workers.push_back(store.Parse<v1::Worker>(row[0]));
  }
  return workers;
}

std::set<std::string> OfferedDevices(Transaction& store, const v1::Worker& like, absl::Time now) {
  std::set<std::string> devices;
  for (const v1::Worker& worker : LiveWorkers(store, like.pool(), now)) {
    if (!Suits(worker.labels(), worker.torch_build(), like.labels())) continue;
    devices.insert(worker.devices().begin(), worker.devices().end());
  }
  return devices;
}

}  // namespace gradgate
