// What bounds the store. docs/benchmarks.md states the periods.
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
absl::Status HoldChunks(Transaction& store, const std::string& owner, const v1::Bundle& bundle);

// The period is the store's own, so that every process that shares it prunes alike.
void SetDaysKept(Transaction& store, int days);

// Call often. It acts once an hour, a batch at a time, and never drops a run that is going, the
// last of a schedule, or a schedule's baseline.
void Prune(Transaction& store, absl::Time now);

}  // namespace gradgate
