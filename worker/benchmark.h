// Times a case: alone, or alternating with a baseline for as many rounds as a verdict needs.
#pragma once

#include <string>

#include "worker/timing_round.h"

namespace gradgate {

v1::Result TimeAlone(const TimedCase& subject, const v1::Options& options);

// Times the subject alone. Its comparisons say that `failure` kept the baseline from being timed.
v1::Result TimeWithoutBaseline(const TimedCase& subject, const std::string& baseline_name,
                               const v1::Result& failure, const v1::Options& options);

// The result has a comparison for each timing, with `baseline_name` as its baseline. If only
// the baseline fails, the subject is timed alone and its comparisons say why.
v1::Result TimeInTurns(const TimedCase& subject, const TimedCase& baseline,
                       const std::string& baseline_name, const v1::Options& options,
                       int64_t timings_in_run);

// Gives each timing of `result` a comparison that could not be made.
void LeaveUncompared(v1::Change change, const std::string& baseline_name,
                     const std::string& message, v1::Result& result);

}  // namespace gradgate
