#include "common/outcome.h"

#include <algorithm>
#include <array>

#include "common/names.h"

namespace gradgate {

Outcome OutcomeOf(const v1::Run& run) {
  const auto has = [&](v1::Verdict verdict) { return run.verdicts().contains(Name(verdict)); };
  const auto saw = [&](v1::Change change) { return run.changes().contains(Name(change)); };
  if (run.state() == v1::STATE_REFUSED) return Outcome::kRefused;
  if (has(v1::VERDICT_FAIL) || has(v1::VERDICT_CRASH)) return Outcome::kWrong;
  if (saw(v1::CHANGE_SLOWER)) return Outcome::kSlower;
  if (run.state() != v1::STATE_FINISHED || has(v1::VERDICT_INCONCLUSIVE) ||
      has(v1::VERDICT_TIMEOUT) || has(v1::VERDICT_ERROR) || saw(v1::CHANGE_INCONCLUSIVE) ||
      run.lost() > 0) {
    return Outcome::kNoAnswer;
  }
  // A comparison was requested and none could be made. That is normal for a schedule's first run.
  if (run.schedule().empty() && run.changes().size() == 1 && saw(v1::CHANGE_NO_BASELINE)) {
    return Outcome::kNoAnswer;
  }
  const bool answered =
      has(v1::VERDICT_PASS) || has(v1::VERDICT_KNOWN_ISSUE) || !run.subjects().empty();
  return answered ? Outcome::kOk : Outcome::kNoAnswer;
}

std::string_view OutcomeName(Outcome outcome) {
  static constexpr std::array kNames = {"ok", "wrong", "refused", "slower", "no_answer"};
  return kNames.at(static_cast<size_t>(outcome));
}

v1::Comparison ComparisonOf(const v1::Result& result, const v1::Timing& timing) {
  v1::Comparison comparison;
  comparison.set_subject(result.subject());
  comparison.set_case_(result.case_());
  comparison.set_dtype(result.dtype());
  comparison.set_device(result.device());
  comparison.set_mode(result.mode());
  comparison.set_variant(result.variant());
  *comparison.mutable_sizes() = result.sizes();
  comparison.set_phase(timing.phase());
  comparison.set_seconds(timing.median_seconds());
  return comparison;
}

const v1::Timing* FindTiming(const v1::Result& result, v1::Phase phase) {
  const auto found = std::ranges::find(result.timings(), phase, &v1::Timing::phase);
  return found == result.timings().end() ? nullptr : &*found;
}

}  // namespace gradgate
