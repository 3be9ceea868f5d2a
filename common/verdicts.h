// How verdicts combine, and how to report work that could not be done. Pure functions.
#pragma once

#include <string_view>

#include "proto/job.pb.h"

namespace gradgate {

// The more severe of the two. In rising order: skipped, pass, known_issue, inconclusive, timeout,
// error, fail, crash.
v1::Verdict Worse(v1::Verdict a, v1::Verdict b);

// A result with the fields that identify `task`, and the given verdict and message.
v1::Result ResultOf(const v1::Task& task, v1::Verdict verdict, std::string_view message);

v1::Task TaskOf(const v1::Job& job, std::string_view case_name, v1::Mode mode);

}  // namespace gradgate
