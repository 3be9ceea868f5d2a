// The tables `chunks` (pieces of users' files, by their SHA-256) and `chunk_uses` (which run or
// schedule needs each). Every function works within the caller's transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "server/store/database.h"

namespace gradgate::db {

// Adds the chunk. If it is there already, renews its upload time only if that is before `stale`.
void UpsertChunk(Transaction& store, const std::string& digest, std::string content, absl::Time now,
                 absl::Time stale);

std::optional<std::string> ChunkContent(Transaction& store, const std::string& digest);
std::optional<int64_t> ChunkSize(Transaction& store, const std::string& digest);

// An owner is a run's id, or "schedule NAME".
void AddChunkUse(Transaction& store, const std::string& owner, const std::string& digest);
void DeleteChunkUses(Transaction& store, const std::string& owner);

}  // namespace gradgate::db
