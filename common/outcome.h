// The overall result of a run: a command's exit status, and a schedule's state in /metrics.
#pragma once

#include <string_view>

#include "proto/run.pb.h"

namespace gradgate {

// The values are exit statuses.
enum class Outcome { kOk = 0, kWrong = 1, kRefused = 2, kSlower = 3, kNoAnswer = 4 };

// The key of Run.changes under which muted comparisons are counted.
inline constexpr const char* kMuted = "muted";

// Needs only the run's summary.
Outcome OutcomeOf(const v1::Run& run);

// `ok`, `wrong`, `refused`, `slower` or `no_answer`.
std::string_view OutcomeName(Outcome outcome);

// A comparison with only the fields that identify `timing`, and its median.
v1::Comparison ComparisonOf(const v1::Result& result, const v1::Timing& timing);

// Null if `result` has no timing of that phase.
const v1::Timing* FindTiming(const v1::Result& result, v1::Phase phase);

// Whether the verdict says that the subject is wrong.
inline bool Wrong(v1::Verdict verdict) {
  return verdict == v1::VERDICT_FAIL || verdict == v1::VERDICT_CRASH;
}

}  // namespace gradgate
