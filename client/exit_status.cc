#include "client/exit_status.h"

#include "proto/names.h"

namespace gradgate {

int ExitStatus(const v1::Run& run) {
  const auto has = [&](v1::Verdict verdict) { return run.verdicts().contains(Name(verdict)); };
  if (run.state() == v1::STATE_REFUSED) return kExitUsage;
  if (has(v1::VERDICT_FAIL) || has(v1::VERDICT_CRASH)) return kExitWrong;
  if (run.state() != v1::STATE_FINISHED || has(v1::VERDICT_INCONCLUSIVE) ||
      has(v1::VERDICT_TIMEOUT) || has(v1::VERDICT_ERROR)) {
    return kExitNoAnswer;
  }
  const bool answered =
      has(v1::VERDICT_PASS) || has(v1::VERDICT_KNOWN_ISSUE) || !run.subjects().empty();
  return answered ? kExitOk : kExitNoAnswer;
}

int ExitStatus(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk: return kExitOk;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kUnauthenticated: return kExitUsage;
    default: return kExitNoAnswer;
  }
}

}  // namespace gradgate
