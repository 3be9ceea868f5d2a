#include "server/store/chunks.h"

#include <utility>

namespace gradgate::db {

void UpsertChunk(Transaction& store, const std::string& digest, std::string content, absl::Time now,
                 absl::Time stale) {
  store.Run(
      "INSERT INTO chunks VALUES ($1, $2, $3) ON CONFLICT (digest) DO UPDATE SET uploaded = $2 "
      "WHERE chunks.uploaded < $4",
      {digest, now, Blob{std::move(content)}, stale});
}

std::optional<std::string> ChunkContent(Transaction& store, const std::string& digest) {
  const auto row = store.First("SELECT content FROM chunks WHERE digest = $1", {digest});
  if (!row) return std::nullopt;
  return (*row)[0].Bytes();
}

std::optional<int64_t> ChunkSize(Transaction& store, const std::string& digest) {
  const auto row = store.First("SELECT length(content) FROM chunks WHERE digest = $1", {digest});
  if (!row) return std::nullopt;
  return (*row)[0].Int();
}

void AddChunkUse(Transaction& store, const std::string& owner, const std::string& digest) {
  store.Run("INSERT INTO chunk_uses VALUES ($1, $2) ON CONFLICT DO NOTHING", {owner, digest});
}

void DeleteChunkUses(Transaction& store, const std::string& owner) {
  store.Run("DELETE FROM chunk_uses WHERE owner = $1", {owner});
}

}  // namespace gradgate::db
