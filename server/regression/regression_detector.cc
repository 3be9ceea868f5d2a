#include "server/regression/regression_detector.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/outcome.h"
#include "common/selector.h"
#include "common/steps.h"
#include "report/phrases.h"

namespace gradgate {
namespace {

// Sharing a core and its caches does no worse than this.
constexpr double kMostFromCrowding = 3;

bool StandsOut(const v1::Comparison& comparison) {
  return comparison.change() != v1::CHANGE_SAME && comparison.change() != v1::CHANGE_NO_BASELINE;
}

v1::Job RerunOf(const v1::Result& suspect, int64_t timings_in_run) {
  v1::Job job;
  job.set_subject(suspect.subject());
  job.add_cases(suspect.case_());
  job.set_dtype(suspect.dtype());
  job.set_device(suspect.device());
  job.set_variant(suspect.variant());
  job.add_modes(suspect.mode());
  job.set_step(suspect.step());
  job.set_timings_in_run(timings_in_run);
  *job.mutable_suspect() = suspect;
  return job;
}

// Why `rerun` can say nothing of `suspect`, if so.
std::string Unfit(const v1::Result& rerun, const v1::Result& suspect) {
  if (rerun.verdict() != v1::VERDICT_PASS) {
    return absl::StrCat("its rerun gave ", Name(rerun.verdict()), ": ", rerun.message());
  }
  v1::Fingerprint there = rerun.fingerprint();
  there.set_method(suspect.fingerprint().method());
  const auto text = [](const v1::Fingerprint& where) {
    return absl::StrCat("PyTorch ", where.torch(), " on ", HardwareText(where));
  };
  if (text(there) == text(suspect.fingerprint())) return "";
  return absl::StrCat("not confirmed: it was timed with ", text(suspect.fingerprint()),
                      ", and its rerun with ", text(there));
}

// Lets the comparisons of `in_turns`, with the files of the run `baseline`, have the last word.
void Arbitrate(const v1::Result& in_turns, const std::string& baseline, v1::Result& suspect) {
  for (v1::Comparison& stored : *suspect.mutable_comparisons()) {
    const auto fresh =
        std::ranges::find(in_turns.comparisons(), stored.phase(), &v1::Comparison::phase);
    if (!StandsOut(stored) || stored.baseline() != baseline ||
        fresh == in_turns.comparisons().end() || !fresh->interleaved() ||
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

std::optional<v1::Job> Judge::Hear(const v1::Job& job, v1::Result& result) const {
  if (run_.baseline() == 0 && run_.summary().schedule().empty()) return std::nullopt;
  if (job.has_suspect() && !Wrong(result.verdict())) {
    const v1::Result rerun = std::exchange(result, job.suspect());
    const std::string unfit = Unfit(rerun, result);
    if (job.has_baseline_bundle()) {
      const auto first = std::ranges::find_if(result.comparisons(), StandsOut);
      // What plain reruns have settled stands, if the baseline's files no longer run.
      if (unfit.empty()) Arbitrate(rerun, std::string(first->baseline()), result);
      return std::nullopt;
    }
    if (!unfit.empty()) {
      GiveUp(unfit, result);
      return std::nullopt;
    }
    // The first timing was picked out for being odd, so the later one is the better record.
    for (int i = 0; i < result.timings_size(); ++i) {
      const v1::Timing* again = FindTiming(rerun, result.timings(i).phase());
      if (again != nullptr && StandsOut(result.comparisons(i))) *result.mutable_timings(i) = *again;
    }
  } else {
    if (const auto before = Counterpart(result)) result.set_baseline_verdict(before->verdict());
    // The worker has timed it against something of its own.
    if (!result.comparisons().empty()) return std::nullopt;
    for (const v1::Timing& timing : result.timings()) {
      *result.add_comparisons() = ComparisonOf(result, timing);
    }
  }

  bool settled = true;
  for (v1::Comparison& comparison : *result.mutable_comparisons()) {
    if (StandsOut(comparison)) settled &= Compare(result, job.timings_in_run(), comparison);
  }
  const auto first = std::ranges::find_if(result.comparisons(), StandsOut);
  if (first == result.comparisons().end()) return std::nullopt;
  v1::Job rerun = RerunOf(result, job.timings_in_run());
  if (!settled) return rerun;
  std::optional<v1::Bundle> files = RunnableBaseline(result, *first);
  if (!files) return std::nullopt;
  *rerun.mutable_baseline_bundle() = *std::move(files);
  return rerun;
}

void Judge::GiveUp(const std::string& why, v1::Result& suspect) {
  for (v1::Comparison& comparison : *suspect.mutable_comparisons()) {
    if (!StandsOut(comparison)) continue;
    comparison.set_change(v1::CHANGE_INCONCLUSIVE);
    comparison.set_message(why);
  }
}

const v1::RunSpec& Judge::StepFor(const v1::Result& result) const {
  return StepOf(run_.Spec(), result.step());
}

std::optional<v1::Result> Judge::Counterpart(const v1::Result& result) const {
  std::optional<v1::Result> best;
  for (const Row& row : store_.Run("SELECT result FROM results WHERE run = $1 AND key = $2",
                                   {run_.baseline(), CaseKey(result, StepFor(result).options())})) {
    auto candidate = store_.Parse<v1::Result>(row[0]);
    // A crash does not know its sizes.
    const bool fits = candidate.sizes().empty() || result.sizes().empty() ||
                      SizesText(candidate.sizes()) == SizesText(result.sizes());
    if (fits && (!best || candidate.step() == result.step())) best = std::move(candidate);
  }
  return best;
}

absl::StatusOr<StoredBaseline> Judge::Baseline(const v1::Result& result, v1::Phase phase) const {
  const std::string& schedule = run_.summary().schedule();
  if (!schedule.empty()) {
    auto found =
        BaselineOf(store_, {schedule, result, StepFor(result).options(), phase}, run_.number());
    if (found) return *std::move(found);
    return absl::NotFoundError("the schedule has not timed it on this hardware before");
  }
  const std::optional<v1::Result> before = Counterpart(result);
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

bool Judge::Compare(const v1::Result& result, int64_t timings_in_run,
                    v1::Comparison& comparison) const {
  const absl::StatusOr<StoredBaseline> baseline = Baseline(result, comparison.phase());
  if (!baseline.ok()) {
    comparison.set_change(v1::CHANGE_NO_BASELINE);
    comparison.set_message(baseline.status().message());
    return true;
  }
  const v1::Timing& timing = *FindTiming(result, comparison.phase());
  Deviation deviation = Deviate(timing, baseline->expected,
                                Threshold(StepFor(result).options(), kThresholdAcrossProcesses),
                                ZForFamily(timings_in_run));
  const bool on_cpu = result.device() == "cpu";
  if (deviation.change != v1::CHANGE_SAME && deviation.ratio.estimate < 1 &&
      deviation.ratio.estimate > 1 / kMostFromCrowding &&
      Disturbed(baseline->expected.contention, timing.contention())) {
    comparison.set_change(v1::CHANGE_NO_BASELINE);
    comparison.set_message("other programs slowed the baseline");
    return true;
  }
  const bool crowded =
      timing.throttled() || Disturbed(timing.contention(), baseline->expected.contention);
  const bool excused = crowded && deviation.change == v1::CHANGE_SLOWER &&
                       (!on_cpu || deviation.ratio.estimate < kMostFromCrowding);
  if (excused) deviation.change = v1::CHANGE_INCONCLUSIVE;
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
    comparison.set_message(!excused ? "too near the noise between runs to tell"
                           : on_cpu ? "other programs kept the machine busy"
                                    : "the GPU was throttled");
  } else if (baseline->torch != result.fingerprint().torch()) {
    comparison.set_message(absl::StrCat("the baseline had PyTorch ", baseline->torch));
  }
  return settled.has_value();
}

std::optional<v1::Bundle> Judge::RunnableBaseline(const v1::Result& result,
                                                  const v1::Comparison& comparison) const {
  const v1::RunSpec& step = StepFor(result);
  const absl::StatusOr<StoredBaseline> baseline = Baseline(result, comparison.phase());
  const absl::StatusOr<RunRecord> record = RunRecord::Find(store_, comparison.baseline());
  if (!baseline.ok() || !record.ok() || baseline->torch != result.fingerprint().torch() ||
      !step.against().empty() || !step.against_python().empty()) {
    return std::nullopt;
  }
  const v1::Bundle& files = record->Spec().bundle();
  std::vector<std::string> needed(step.options().libraries().begin(),
                                  step.options().libraries().end());
  const std::string file = Selector::Parse(result.subject()).value_or(Selector()).file;
  if (!file.empty()) needed.push_back(file);
  const auto has = [&](const std::string& name) { return files.named().contains(name); };
  if (needed.empty() || !std::ranges::all_of(needed, has) ||
      SameFiles(files, run_.Spec().bundle())) {
    return std::nullopt;
  }
  return files;
}

}  // namespace gradgate
