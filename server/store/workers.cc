#include "server/store/workers.h"

namespace gradgate::db {

void UpsertWorker(Transaction& store, const std::string& holder, const v1::Worker& worker,
                  absl::Time now, absl::Time stale) {
  store.Run(
      "INSERT INTO workers VALUES ($1, $2, $3, $4, $5) ON CONFLICT (holder) "
      "DO UPDATE SET pool = $3, seen = $4, worker = $5 WHERE workers.seen < $6",
      {holder, worker.id(), worker.pool(), now, worker, stale});
}

void CapLastSeen(Transaction& store, const std::string& holder, absl::Time latest) {
  store.Run("UPDATE workers SET seen = $2 WHERE holder = $1 AND seen > $2", {holder, latest});
}

void DeleteWorker(Transaction& store, const std::string& holder) {
  store.Run("DELETE FROM workers WHERE holder = $1", {holder});
}

void DeleteWorkersSeenBefore(Transaction& store, absl::Time time) {
  store.Run("DELETE FROM workers WHERE seen < $1", {time});
}

std::vector<v1::Worker> WorkersSeenSince(Transaction& store, const std::string& pool,
                                         absl::Time time) {
  return store.Messages<v1::Worker>(
      "SELECT worker FROM workers WHERE pool = $1 AND seen >= $2 ORDER BY id", {pool, time});
}

bool WorkerExists(Transaction& store, const std::string& id, const std::string& pool) {
  return store.First("SELECT 1 FROM workers WHERE id = $1 AND pool = $2", {id, pool}).has_value();
}

}  // namespace gradgate::db
