// How verdicts combine, and the results that stand for work that could not be done.
#pragma once

#include <string_view>

#include "proto/job.pb.h"

namespace gradgate {

// The graver of the two. From mild to grave: skipped, pass, known_issue, inconclusive, timeout,
// error, fail, crash.
v1::Verdict Worse(v1::Verdict a, v1::Verdict b);

// A result that says which task it is of, with the verdict and message given.
v1::Result ResultOf(const v1::Task& task, v1::Verdict verdict, std::string_view message);

v1::Task TaskOf(const v1::Job& job, std::string_view case_name, v1::Mode mode);

}  // namespace gradgate
