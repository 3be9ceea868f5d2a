#include "worker/benchmark.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/outcome.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

// Memory placement alone can produce a ratio of up to this in two rounds in a row, so a smaller
// change needs a third round.
constexpr double kSmallChange = 1.25;
constexpr int kRoundsForSmallChange = 3;

RoundPlan PlanFor(std::vector<TimedCase> cases, const v1::Options& options) {
  RoundPlan plan{.cases = std::move(cases), .threads = std::max(1, options.threads())};
  if (options.budget_seconds() > 0) plan.rule.budget_seconds = options.budget_seconds();
  return plan;
}

// Updates `comparison` with one more round. Returns whether no further round is needed.
bool AddRound(const Round& round, const Interval& ratio, double threshold,
              v1::Comparison& comparison) {
  const v1::Change previous = comparison.change();
  const v1::Change latest = Classify(ratio, threshold);
  // Rounds that agree were built in opposite orders, so their mean has less bias than either.
  const auto mean = [&](double before, double now) {
    return previous == latest ? std::sqrt(before * now) : now;
  };
  comparison.set_ratio(mean(comparison.ratio(), ratio.estimate));
  comparison.set_ratio_low(mean(comparison.ratio_low(), ratio.low));
  comparison.set_ratio_high(mean(comparison.ratio_high(), ratio.high));
  comparison.set_seconds(FindTiming(round.results[0], comparison.phase())->median_seconds());
  comparison.set_baseline_seconds(
      FindTiming(round.results[1], comparison.phase())->median_seconds());
  comparison.set_rounds(comparison.rounds() + 1);
  comparison.set_interleaved(true);
  std::optional<v1::Change> settled = Settle(previous, latest, comparison.rounds());
  const bool small = std::max(comparison.ratio(), 1 / comparison.ratio()) < kSmallChange;
  if (small && latest != v1::CHANGE_SAME && comparison.rounds() < kRoundsForSmallChange)
    settled.reset();
  comparison.set_change(settled.value_or(latest));
  comparison.set_message(settled == v1::CHANGE_INCONCLUSIVE
                             ? "no two rounds agreed; a longer --budget may settle it"
                             : "");
  return settled.has_value();
}

}  // namespace

v1::Result TimeAlone(const TimedCase& subject, const v1::Options& options) {
  const Round round = TimeRound(PlanFor({subject}, options));
  if (!round.failure) return round.results[0];
  v1::Result result = ResultOf(subject.task, round.failure->verdict(), "");
  result.MergeFrom(round.results[0]);
  result.MergeFrom(*round.failure);
  // The time of a wrong result means nothing.
  result.clear_timings();
  result.set_torch_build(subject.executor->supervisor().torch_build());
  return result;
}

v1::Result TimeWithoutBaseline(const TimedCase& subject, const std::string& baseline_name,
                               const v1::Result& failure, const v1::Options& options) {
  const auto check =
      std::ranges::find(failure.checks(), failure.verdict(), &v1::CheckResult::verdict);
  const bool explains = failure.message().empty() && check != failure.checks().end();
  v1::Result result = TimeAlone(subject, options);
  LeaveUncompared(
      failure.verdict() == v1::VERDICT_SKIPPED ? v1::CHANGE_NO_BASELINE : v1::CHANGE_INCONCLUSIVE,
      baseline_name,
      absl::StrCat("with the baseline: ", Name(failure.verdict()), ": ",
                   explains ? check->message() : failure.message()),
      result);
  return result;
}

v1::Result TimeInTurns(const TimedCase& subject, const TimedCase& baseline,
                       const std::string& baseline_name, const v1::Options& options,
                       int64_t timings_in_run) {
  RoundPlan plan = PlanFor({subject, baseline}, options);
  plan.rule.threshold =
      Threshold(options, plan.two_processes() ? kThresholdAcrossProcesses : kThresholdInOneProcess);
  plan.rule.z = ZForFamily(timings_in_run);
  v1::Result result;
  for (int number = 1;; ++number) {
    const Round round = TimeRound(plan);
    // When both run in one process, only a run without the baseline shows which one failed.
    if (round.failure) return TimeWithoutBaseline(subject, baseline_name, *round.failure, options);
    if (number == 1) {
      result = round.results[0];
      // Sharing the caches with another subject changes the times.
      result.mutable_fingerprint()->mutable_method()->append(", in turns");
      LeaveUncompared(v1::CHANGE_NO_BASELINE, baseline_name, "the baseline has no backward",
                      result);
    }
    plan.phases.clear();
    for (v1::Comparison& comparison : *result.mutable_comparisons()) {
      const auto ratio = round.ratios.find(comparison.phase());
      if (ratio == round.ratios.end()) continue;
      if (!AddRound(round, ratio->second, plan.rule.threshold, comparison)) {
        plan.phases.insert(comparison.phase());
      }
    }
    if (plan.phases.empty()) return result;

    plan.baseline_first = number % 2 == 1 ? std::optional(result.sizes()) : std::nullopt;
    if (plan.two_processes()) {
      for (const TimedCase& timed : plan.cases) timed.executor->StopIfTimed();
    }
  }
}

void LeaveUncompared(v1::Change change, const std::string& baseline_name,
                     const std::string& message, v1::Result& result) {
  for (const v1::Timing& timing : result.timings()) {
    v1::Comparison& comparison = *result.add_comparisons() = ComparisonOf(result, timing);
    comparison.set_baseline(baseline_name);
    comparison.set_change(change);
    comparison.set_message(message);
  }
}

}  // namespace gradgate
