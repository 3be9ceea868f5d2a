// The limits that docs/reference.md states.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gradgate {

inline constexpr int kMaxMessageBytes = 64 << 20;
inline constexpr size_t kChunkBytes = 1 << 20;
inline constexpr int64_t kMaxBundleBytes = int64_t{512} << 20;
inline constexpr int kMaxBundleFiles = 10'000;
inline constexpr int kMaxSelectors = 10'000;
inline constexpr int64_t kMaxJobsPerRun = 1'000'000;
inline constexpr int64_t kMaxSize = int64_t{1} << 40;
// With no --timeout: for one round of timing, or one call of a subject that is checked; and for all
// the checks of one case.
inline constexpr double kDefaultTimeoutSeconds = 60;
inline constexpr double kDefaultCaseTimeoutSeconds = 600;
// The limit for a result's message, and for the output that is kept from a crash.
inline constexpr size_t kMaxTextBytes = 8 << 10;
// The limit for the tensors saved from a failure, which must fit in one message.
inline constexpr size_t kMaxSavedTensorBytes = 48 << 20;

}  // namespace gradgate
