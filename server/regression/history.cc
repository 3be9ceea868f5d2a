#include "server/regression/history.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "report/phrases.h"
#include "server/regression/lost_cases.h"

namespace gradgate {
namespace {

// The first steady runs from the baseline on set the level; the latest runs say how noisy it is.
constexpr int kLevelRuns = 5;
constexpr int kNoiseRuns = 30;
constexpr int kDefaultPoints = 100;
constexpr int kMaxPoints = 1000;
// Under the 4 MiB that a stock gRPC client accepts.
constexpr size_t kHistoryBytes = 3 << 20;
constexpr double kLongestMuteSeconds = 366 * 24 * 3600;
// The usual contention is this quantile, so that it stays low even if most runs were disturbed.
constexpr double kUsualContentionQuantile = 0.25;
constexpr std::string_view kSeparator = "\x1f";

v1::Series Describe(const v1::Run& summary, const v1::Result& result, v1::Phase phase) {
  v1::Series series;
  v1::Result& of = *series.mutable_of();
  of.set_subject(result.subject());
  of.set_case_(result.case_());
  of.set_dtype(result.dtype());
  of.set_device(result.device());
  of.set_mode(result.mode());
  of.set_variant(result.variant());
  *of.mutable_sizes() = result.sizes();
  *of.mutable_fingerprint() = result.fingerprint();
  series.set_phase(phase);
  series.set_schedule(summary.schedule());
  return series;
}

bool ContentionMayExplain(double a, double b) {
  return std::max(a / b, b / a) < kMaxSlowdownFromContention;
}

// Adds to the series the points that `request` asks for, and their shifts.
void FillSeries(Transaction& store, const v1::HistoryRequest& request, db::SeriesRow& row) {
  v1::Series& series = row.description;
  const int limit = request.limit() > 0 ? std::min(request.limit(), kMaxPoints) : kDefaultPoints;
  for (auto& [run, point] : db::LatestPoints(store, row.number, kMaxPoints)) {
    if (run == row.baseline_run && !series.schedule().empty()) series.set_baseline(point.run());
    if (series.points_size() < limit && HasLabels(point.labels(), request.labels())) {
      *series.add_points() = std::move(point);
    }
  }
  std::reverse(series.mutable_points()->pointer_begin(), series.mutable_points()->pointer_end());
  if (series.points().empty()) return;
  std::vector<double> contentions, seconds;
  for (const v1::Series::Point& point : series.points()) contentions.push_back(point.contention());
  const double usual = Quantile(std::move(contentions), kUsualContentionQuantile);
  for (v1::Series::Point& point : *series.mutable_points())
    point.set_disturbed(Disturbed(point.contention(), usual));
  std::vector<std::string> runs;
  const auto& points = series.points();
  for (auto point = points.begin(); point != points.end(); ++point) {
    if (point->disturbed()) {
      // It counts only if it is at a level that neither neighbour shows.
      const auto next =
          std::find_if_not(point, points.end(), std::mem_fn(&v1::Series::Point::disturbed));
      if (!seconds.empty() && ContentionMayExplain(point->seconds(), seconds.back())) continue;
      if (next != points.end() && ContentionMayExplain(point->seconds(), next->seconds())) continue;
    }
    seconds.push_back(point->seconds());
    runs.push_back(point->run());
  }
  for (const Shift& found : FindShifts(seconds, kThresholdAcrossProcesses)) {
    v1::Series::Shift& shift = *series.add_shifts();
    shift.set_run(runs[found.index]);
    shift.set_ratio(found.ratio);
    shift.set_drift(found.drift);
  }
}

}  // namespace

std::string CaseKey(const v1::Result& result, const v1::Options& options) {
  const bool has_inputs = Selector::KindOf(result.subject()) == Selector::Kind::kOperator;
  // The path is normalised, so that ./cases.py and cases.py have the same key.
  return Indexable(
      absl::StrJoin(std::tuple(std::filesystem::path(result.subject()).lexically_normal().string(),
                               result.case_(), Name(result.dtype()), result.device(),
                               Name(result.mode()), Name(result.variant()), Name(result.action()),
                               has_inputs ? absl::StrJoin(options.inputs(), kSeparator) : ""),
                    kSeparator));
}

db::SeriesName SeriesNameOf(std::string schedule, const v1::Result& result,
                            const v1::Options& options, v1::Phase phase) {
  const std::tuple parts(CaseKey(result, options), SizesText(result.sizes()),
                         static_cast<int>(phase), HardwareText(result.fingerprint()));
  return {std::move(schedule), Indexable(absl::StrJoin(parts, kSeparator))};
}

std::optional<StoredBaseline> BaselineOf(Transaction& store, const db::SeriesName& name,
                                         int64_t run) {
  const std::optional<db::SeriesBaseline> found = db::FindBaseline(store, name);
  if (!found) return std::nullopt;
  StoredBaseline baseline;
  for (const v1::Series::Point& point : db::BaselinePoints(store, *found, run, kLevelRuns)) {
    if (baseline.run.empty()) {
      baseline = {point.run(), point.torch(), {.contention = point.contention()}};
    }
    baseline.expected.seconds.push_back(point.seconds());
  }
  if (baseline.run.empty()) return std::nullopt;
  baseline.expected.noise = RunNoise(db::LatestSeconds(store, found->series, run, kNoiseRuns));
  return baseline;
}

void RecordTimings(Transaction& store, const db::RunRow& run, const v1::Options& options,
                   const v1::Result& result, absl::Time now) {
  const v1::Run& summary = run.summary;
  for (const v1::Timing& timing : result.timings()) {
    if (!(timing.median_seconds() > 0)) continue;
    const auto found =
        std::ranges::find(result.comparisons(), timing.phase(), &v1::Comparison::phase);
    const v1::Comparison comparison =
        found != result.comparisons().end() ? *found : v1::Comparison();
    const int64_t series =
        db::UpsertSeries(store, SeriesNameOf(summary.schedule(), result, options, timing.phase()),
                         Describe(summary, result, timing.phase()), run.number, comparison, now);
    v1::Series::Point point;
    point.set_run(summary.id());
    *point.mutable_time() = summary.created();
    point.set_seconds(timing.median_seconds());
    point.set_low_seconds(timing.low_seconds());
    point.set_high_seconds(timing.high_seconds());
    point.set_contention(timing.contention());
    *point.mutable_labels() = summary.labels();
    point.set_torch(result.fingerprint().torch());
    db::InsertPoint(store, series, run.number, point, comparison.change() == v1::CHANGE_SAME, now);
  }
}

bool Muted(Transaction& store, const std::string& subject, const std::string& case_name,
           absl::Time now) {
  return std::ranges::any_of(db::MutedSelectors(store, now), [&](const std::string& selector) {
    return Selects(selector, subject, case_name);
  });
}

absl::StatusOr<v1::HistoryResponse> GetHistory(Transaction& store,
                                               const v1::HistoryRequest& request,
                                               absl::Time /*now*/) {
  for (const std::string& text : request.subjects()) {
    RETURN_IF_ERROR(Selector::Parse(text).status());
  }
  v1::HistoryResponse response;
  size_t bytes = 0;
  for (db::SeriesRow& row : db::ListSeries(store, request.schedule())) {
    v1::Series& series = row.description;
    const v1::Result& of = series.of();
    if (!AnySelects(request.subjects(), of.subject(), of.case_()) ||
        !Admits(request.dtypes(), of.dtype()) || !Admits(request.devices(), of.device()) ||
        !Admits(request.phases(), series.phase())) {
      continue;
    }
    if (bytes > kHistoryBytes) {
      response.set_left_out(response.left_out() + 1);
      continue;
    }
    FillSeries(store, request, row);
    bytes += series.ByteSizeLong();
    if (!series.points().empty()) *response.add_series() = std::move(series);
  }
  return response;
}

absl::StatusOr<v1::AcceptResponse> Accept(Transaction& store, const v1::AcceptRequest& request,
                                          absl::Time /*now*/) {
  ASSIGN_OR_RETURN(const db::RunRow run, db::FindRun(store, request.run()));
  v1::AcceptResponse response;
  response.set_schedule(run.summary.schedule());
  if (response.schedule().empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "run ", run.summary.id(),
        " is of no schedule, and only schedules keep baselines; name it with --baseline instead"));
  }
  for (const db::SeriesRow& row : db::SeriesWithPointOf(store, response.schedule(), run.number)) {
    const v1::Result& of = row.description.of();
    if (!AnySelects(request.subjects(), of.subject(), of.case_())) continue;
    db::SetBaseline(store, row.number, run.number);
    response.set_series(response.series() + 1);
  }
  response.set_lost(AcceptLostCases(store, run, request.subjects()));
  if (response.series() + response.lost() > 0) return response;
  return absl::NotFoundError(absl::StrCat(
      "run ", run.summary.id(), " has no such timing, and no such case that is no longer checked"));
}

absl::StatusOr<v1::Mutes> SetMute(Transaction& store, const v1::MuteRequest& request,
                                  absl::Time now) {
  if (!(request.seconds() >= 0 && request.seconds() <= kLongestMuteSeconds)) {
    return absl::InvalidArgumentError("a mute lasts at most a year");
  }
  if (Indexable(request.subjects()) != request.subjects()) {
    return absl::InvalidArgumentError("the selector is too long to mute");
  }
  if (!request.subjects().empty()) {
    db::DeleteExpiredMutes(store, now);
    RETURN_IF_ERROR(Selector::Parse(request.subjects()).status());
    const bool lifted = db::DeleteMute(store, request.subjects());
    if (request.seconds() > 0) {
      db::InsertMute(store, request.subjects(), now + absl::Seconds(request.seconds()),
                     request.reason());
    } else if (!lifted) {
      return absl::NotFoundError(
          absl::StrCat("'", request.subjects(), "' is not muted; `gradgate mute` lists what is"));
    }
  }
  return db::ActiveMutes(store, now);
}

}  // namespace gradgate
