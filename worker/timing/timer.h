// Times a case's forward, its backward, and both together.
#pragma once

#include "proto/run.pb.h"
#include "worker/subjects/subject.h"

namespace gradgate {

// Sets the verdict, message and timings of `result`. May throw Crashed.
void TimeCase(const Case& timed, const Setting& setting, v1::Result& result);

}  // namespace gradgate
