// The exit statuses that docs/reference.md lists.
#pragma once

#include "absl/status/status.h"
#include "proto/run.pb.h"

namespace gradgate {

inline constexpr int kExitOk = 0;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitNoAnswer = 4;

int ExitStatus(const v1::Run& run);
int ExitStatus(const absl::Status& status);

}  // namespace gradgate
