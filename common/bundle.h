// Validation and chunking of a Bundle: the users' files that travel with a run. Clients, the
// coordinator and workers all apply the same rules. Thread-safe.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "proto/service.pb.h"

namespace gradgate {

// SHA-256, in hexadecimal.
std::string Digest(std::string_view content);

absl::Status ValidateBundleSize(int64_t files, int64_t bytes);

// Refuses a bundle that is too large or has a path that leaves its folder.
absl::Status Validate(const v1::Bundle& bundle);

// Calls `visit` for each piece of `file`, of at most kChunkBytes.
absl::Status ForEachChunk(const std::filesystem::path& file,
                          const std::function<absl::Status(const v1::Chunk&)>& visit);

}  // namespace gradgate
