#include "server/roster.h"

#include "proto/steps.h"

namespace gradgate {

void MarkAlive(Transaction& store, const v1::Worker& worker, absl::Time now) {
  // Most calls leave the row alone, and so cost no write to disk.
  store.Run(
      "INSERT INTO workers VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (id) DO UPDATE SET seen = $3, worker = $4 WHERE workers.seen < $5",
      {worker.id(), worker.pool(), absl::ToUnixMicros(now), worker,
       absl::ToUnixMicros(now - kLease / 4)});
}

void MarkGone(Transaction& store, const v1::Worker& worker) {
  store.Run("DELETE FROM workers WHERE id = $1", {worker.id()});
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
    if (!HasLabels(worker.labels(), like.labels())) continue;
    devices.insert(worker.devices().begin(), worker.devices().end());
  }
  return devices;
}

}  // namespace gradgate
