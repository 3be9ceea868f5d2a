#include "client/exit_status.h"

#include "common/outcome.h"

namespace gradgate {

int ExitStatus(const v1::Run& run) { return static_cast<int>(OutcomeOf(run)); }

int ExitStatus(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk: return kExitOk;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated: return kExitUsage;
    default: return kExitNoAnswer;
  }
}

}  // namespace gradgate
