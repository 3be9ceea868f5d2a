#include "common/verdicts.h"

#include <algorithm>
#include <array>

#include "common/text.h"

namespace gradgate {

v1::Verdict Worse(v1::Verdict a, v1::Verdict b) {
  static constexpr std::array kBySeverity = {
      v1::VERDICT_UNSPECIFIED, v1::VERDICT_SKIPPED,      v1::VERDICT_PASS,
      v1::VERDICT_KNOWN_ISSUE, v1::VERDICT_INCONCLUSIVE, v1::VERDICT_TIMEOUT,
      v1::VERDICT_ERROR,       v1::VERDICT_FAIL,         v1::VERDICT_CRASH};
  return std::ranges::find(kBySeverity, a) < std::ranges::find(kBySeverity, b) ? b : a;
}

v1::Result ResultOf(const v1::Task& task, v1::Verdict verdict, std::string_view message) {
  v1::Result result;
  result.set_subject(task.subject());
  result.set_case_(task.case_());
  result.set_dtype(task.dtype());
  result.set_device(task.device());
  result.set_mode(task.mode());
  result.set_variant(task.variant());
  result.set_verdict(verdict);
  result.set_message(Tail(message));
  return result;
}

v1::Task TaskOf(const v1::Job& job, std::string_view case_name, v1::Mode mode) {
  v1::Task task;
  task.set_subject(job.subject());
  task.set_case_(case_name);
  task.set_dtype(job.dtype());
  task.set_device(job.device());
  task.set_mode(mode);
  task.set_variant(job.variant());
  return task;
}

}  // namespace gradgate
