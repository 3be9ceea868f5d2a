// How long the store keeps things; docs/benchmarks.md states the periods. Every function works
// within the caller's transaction.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/run.pb.h"
#include "server/store/database.h"

namespace gradgate {

inline constexpr int kMaxRunsKept = 10'000;

// Keeps the bundle's chunks for as long as `owner` lasts, in place of any that it held before.
// Fails if one has not been uploaded.
absl::Status RetainChunks(Transaction& store, const std::string& owner, const v1::Bundle& bundle);

// Call often. It acts once an hour, a batch at a time, and never drops an unfinished run, the
// last run of a schedule, or a schedule's baseline.
void Prune(Transaction& store, absl::Time now);

}  // namespace gradgate
