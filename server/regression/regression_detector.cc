#include "server/regression/regression_detector.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/outcome.h"
#include "common/selector.h"
#include "common/steps.h"
#include "report/phrases.h"
#include "server/regression/lost_cases.h"

namespace gradgate {
namespace {

bool LooksChanged(const v1::Comparison& comparison) {
  return comparison.change() != v1::CHANGE_SAME && comparison.change() != v1::CHANGE_NO_BASELINE;
}

v1::Job RerunOf(const v1::Result& original, int64_t timings_in_run) {
  v1::Job job;
  job.set_subject(original.subject());
  job.add_cases(original.case_());
  job.set_dtype(original.dtype());
  job.set_device(original.device());
  job.set_variant(original.variant());
  job.add_modes(original.mode());
  job.set_step(original.step());
  job.set_timings_in_run(timings_in_run);
  *job.mutable_suspect() = original;
  return job;
}

// Why `rerun` cannot confirm or refute `original`. Empty if it can.
std::string WhyNotComparable(const v1::Result& rerun, const v1::Result& original) {
  if (rerun.verdict() != v1::VERDICT_PASS) {
    return absl::StrCat("its rerun gave ", Name(rerun.verdict()), ": ", rerun.message());
  }
  v1::Fingerprint there = rerun.fingerprint();
  there.set_method(original.fingerprint().method());
  const auto text = [](const v1::Fingerprint& where) {
    return absl::StrCat("PyTorch ", where.torch(), " on ", HardwareText(where));
  };
  if (text(there) == text(original.fingerprint())) return "";
  return absl::StrCat("not confirmed: it was timed with ", text(original.fingerprint()),
                      ", and its rerun with ", text(there));
}

// `interleaved` timed the run's files against those of the run `baseline`. Each of its conclusive
// comparisons replaces the one that `original` has with stored timings.
void ApplyInterleavedRound(const v1::Result& interleaved, const std::string& baseline,
                           v1::Result& original) {
  for (v1::Comparison& stored : *original.mutable_comparisons()) {
    const auto fresh =
        std::ranges::find(interleaved.comparisons(), stored.phase(), &v1::Comparison::phase);
    if (!LooksChanged(stored) || stored.baseline() != baseline ||
        fresh == interleaved.comparisons().end() || !fresh->interleaved() ||
        fresh->change() == v1::CHANGE_INCONCLUSIVE) {
      continue;
    }
    if (stored.change() == v1::CHANGE_SLOWER && fresh->change() != v1::CHANGE_SLOWER) {
      stored.set_change(v1::CHANGE_INCONCLUSIVE);
      stored.set_message(
          "the baseline's own files are as slow today: the machine or an installed package "
          "changed");
      continue;
    }
    const int rounds = stored.rounds() + fresh->rounds();
    stored = *fresh;
    stored.set_baseline(baseline);
    stored.set_rounds(rounds);
  }
}

bool SameFiles(const v1::Bundle& a, const v1::Bundle& b) {
  return std::ranges::equal(a.files(), b.files(), [](const auto& first, const auto& second) {
    return std::ranges::equal(first.chunks(), second.chunks());
  });
}

}  // namespace

std::optional<v1::Job> RegressionDetector::OnResult(const v1::Job& job, v1::Result& result) const {
  if (run_.baseline == 0 && run_.summary.schedule().empty()) return std::nullopt;
  if (job.has_suspect() && !Wrong(result.verdict())) {
    const v1::Result rerun = std::exchange(result, job.suspect());
    const std::string problem = WhyNotComparable(rerun, result);
    if (job.has_baseline_bundle()) {
      const auto first = std::ranges::find_if(result.comparisons(), LooksChanged);
      // If the baseline's files no longer run, the conclusion of the plain reruns is kept.
      if (problem.empty()) ApplyInterleavedRound(rerun, std::string(first->baseline()), result);
      return std::nullopt;
    }
    if (!problem.empty()) {
      MarkInconclusive(problem, result);
      return std::nullopt;
    }
    // The first timing was selected for being unusual, so it is biased. Store the later one.
    for (int i = 0; i < result.timings_size(); ++i) {
      const v1::Timing* again = FindTiming(rerun, result.timings(i).phase());
      if (again != nullptr && LooksChanged(result.comparisons(i)))
        *result.mutable_timings(i) = *again;
    }
  } else {
    if (const auto before = BaselineResult(result)) CompareVerdicts(*before, run_, result);
    // The worker has already compared it, for --against or --against-python.
    if (!result.comparisons().empty()) return std::nullopt;
    for (const v1::Timing& timing : result.timings()) {
      *result.add_comparisons() = ComparisonOf(result, timing);
    }
  }

  bool settled = true;
  for (v1::Comparison& comparison : *result.mutable_comparisons()) {
    if (LooksChanged(comparison)) settled &= AddRound(result, job.timings_in_run(), comparison);
  }
  const auto first = std::ranges::find_if(result.comparisons(), LooksChanged);
  if (first == result.comparisons().end()) return std::nullopt;
  v1::Job rerun = RerunOf(result, job.timings_in_run());
  if (!settled) return rerun;
  std::optional<v1::Bundle> files = RunnableBaseline(result, *first);
  if (!files) return std::nullopt;
  *rerun.mutable_baseline_bundle() = *std::move(files);
  return rerun;
}

void RegressionDetector::MarkInconclusive(const std::string& why, v1::Result& result) {
  for (v1::Comparison& comparison : *result.mutable_comparisons()) {
    if (!LooksChanged(comparison)) continue;
    comparison.set_change(v1::CHANGE_INCONCLUSIVE);
    comparison.set_message(why);
  }
}

const v1::RunSpec& RegressionDetector::StepFor(const v1::Result& result) const {
  return StepOf(spec_, result.step());
}

std::optional<v1::Result> RegressionDetector::BaselineResult(const v1::Result& result) const {
  std::optional<v1::Result> best;
  const std::string key = CaseKey(result, StepFor(result).options());
  for (v1::Result& candidate : db::ResultsWithKey(store_, run_.baseline, key)) {
    // The result of a crash has no sizes.
    const bool fits = candidate.sizes().empty() || result.sizes().empty() ||
                      SizesText(candidate.sizes()) == SizesText(result.sizes());
    if (fits && (!best || candidate.step() == result.step())) best = std::move(candidate);
  }
  return best;
}

absl::StatusOr<StoredBaseline> RegressionDetector::Baseline(const v1::Result& result,
                                                            v1::Phase phase) const {
  const std::string& schedule = run_.summary.schedule();
  if (!schedule.empty()) {
    auto found = BaselineOf(
        store_, SeriesNameOf(schedule, result, StepFor(result).options(), phase), run_.number);
    if (found) return *std::move(found);
    return absl::NotFoundError("the schedule has not timed it on this hardware before");
  }
  const std::optional<v1::Result> before = BaselineResult(result);
  const v1::Timing* timing = before ? FindTiming(*before, phase) : nullptr;
  if (!before || timing == nullptr) {
    return absl::NotFoundError("the baseline run did not time it, at these sizes");
  }
  const std::string there = HardwareText(before->fingerprint());
  if (there != HardwareText(result.fingerprint())) {
    return absl::NotFoundError(absl::StrCat("unlike hardware or method: the baseline is from ",
                                            there, ", and this from ",
                                            HardwareText(result.fingerprint())));
  }
  return StoredBaseline{
      before->id().substr(0, before->id().find('-')),
      before->fingerprint().torch(),
      {.seconds = {timing->median_seconds()}, .contention = timing->contention()}};
}

bool RegressionDetector::AddRound(const v1::Result& result, int64_t timings_in_run,
                                  v1::Comparison& comparison) const {
  const absl::StatusOr<StoredBaseline> baseline = Baseline(result, comparison.phase());
  if (!baseline.ok()) {
    comparison.set_change(v1::CHANGE_NO_BASELINE);
    comparison.set_message(baseline.status().message());
    return true;
  }
  const v1::Timing& timing = *FindTiming(result, comparison.phase());
  Deviation deviation = CompareTiming(
      timing, baseline->expected, Threshold(StepFor(result).options(), kThresholdAcrossProcesses),
      ZForFamily(timings_in_run));
  const bool on_cpu = result.device() == "cpu";
  if (deviation.change != v1::CHANGE_SAME && deviation.ratio.estimate < 1 &&
      deviation.ratio.estimate > 1 / kMaxSlowdownFromContention &&
      Disturbed(baseline->expected.contention, timing.contention())) {
    comparison.set_change(v1::CHANGE_NO_BASELINE);
    comparison.set_message("other programs slowed the baseline");
    return true;
  }
  const bool busy =
      timing.throttled() || Disturbed(timing.contention(), baseline->expected.contention);
  const bool explained_by_load = busy && deviation.change == v1::CHANGE_SLOWER &&
                                 (!on_cpu || deviation.ratio.estimate < kMaxSlowdownFromContention);
  if (explained_by_load) deviation.change = v1::CHANGE_INCONCLUSIVE;
  comparison.set_baseline(baseline->run);
  comparison.set_seconds(timing.median_seconds());
  comparison.set_baseline_seconds(Median(baseline->expected.seconds));
  comparison.set_ratio(deviation.ratio.estimate);
  comparison.set_ratio_low(deviation.ratio.low);
  comparison.set_ratio_high(deviation.ratio.high);
  comparison.set_rounds(comparison.rounds() + 1);
  const auto settled = Settle(comparison.change(), deviation.change, comparison.rounds());
  comparison.set_change(settled.value_or(deviation.change));
  comparison.clear_message();
  if (settled == v1::CHANGE_INCONCLUSIVE) {
    comparison.set_message(!explained_by_load ? "too near the noise between runs to tell"
                           : on_cpu           ? "other programs kept the machine busy"
                                              : "the GPU was throttled");
  } else if (baseline->torch != result.fingerprint().torch()) {
    comparison.set_message(absl::StrCat("the baseline had PyTorch ", baseline->torch));
  }
  return settled.has_value();
}

std::optional<v1::Bundle> RegressionDetector::RunnableBaseline(
    const v1::Result& result, const v1::Comparison& comparison) const {
  const v1::RunSpec& step = StepFor(result);
  const absl::StatusOr<StoredBaseline> baseline = Baseline(result, comparison.phase());
  const absl::StatusOr<db::RunRow> record = db::FindRun(store_, comparison.baseline());
  if (!baseline.ok() || !record.ok() || baseline->torch != result.fingerprint().torch() ||
      !step.against().empty() || !step.against_python().empty()) {
    return std::nullopt;
  }
  v1::Bundle files = db::LoadSpec(store_, record->number).bundle();
  std::vector<std::string> needed(step.options().libraries().begin(),
                                  step.options().libraries().end());
  const std::string file = Selector::Parse(result.subject()).value_or(Selector()).file;
  if (!file.empty()) needed.push_back(file);
  const auto has = [&](const std::string& name) { return files.named().contains(name); };
  if (needed.empty() || !std::ranges::all_of(needed, has) || SameFiles(files, spec_.bundle())) {
    return std::nullopt;
  }
  return files;
}

}  // namespace gradgate
