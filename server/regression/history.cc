#include "server/regression/history.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"
#include "report/phrases.h"
#include "server/store/timestamp.h"
#include "server/queue/run_record.h"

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

// Adds the points of the series in `row`, which has its number and its baseline, and their shifts.
void FillSeries(Transaction& store, const Row& row, const v1::HistoryRequest& request,
                v1::Series& series) {
  const int limit = request.limit() > 0 ? std::min(request.limit(), kMaxPoints) : kDefaultPoints;
  for (const Row& stored :
       store.Run("SELECT run, point FROM points WHERE series = $1 ORDER BY run DESC LIMIT $2",
                 {row[0], kMaxPoints})) {
    auto point = store.Parse<v1::Series::Point>(stored[1]);
    if (stored[0].Int() == row[1].Int() && !series.schedule().empty()) {
      series.set_baseline(point.run());
    }
    if (series.points_size() < limit && HasLabels(point.labels(), request.labels())) {
      *series.add_points() = std::move(point);
    }
  }
  std::reverse(series.mutable_points()->pointer_begin(), series.mutable_points()->pointer_end());
  if (series.points().empty()) return;
  std::vector<double> contentions, seconds;
  for (const v1::Series::Point& point : series.points()) contentions.push_back(point.contention());
  const double usual = Quantile(std::move(contentions), 0.25);
  std::vector<std::string> runs;
  for (v1::Series::Point& point : *series.mutable_points()) {
    point.set_disturbed(Disturbed(point.contention(), usual));
    if (point.disturbed()) continue;
    seconds.push_back(point.seconds());
    runs.push_back(point.run());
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
  // ./cases.py is cases.py.
  return Indexable(
      absl::StrJoin(std::tuple(std::filesystem::path(result.subject()).lexically_normal().string(),
                               result.case_(), Name(result.dtype()), result.device(),
                               Name(result.mode()), Name(result.variant()), Name(result.action()),
                               has_inputs ? absl::StrJoin(options.inputs(), kSeparator) : ""),
                    kSeparator));
}

SeriesName::SeriesName(std::string schedule, const v1::Result& result, const v1::Options& options,
                       v1::Phase phase)
    : schedule(std::move(schedule)),
      key(Indexable(
          absl::StrJoin(std::tuple(CaseKey(result, options), SizesText(result.sizes()),
                                   static_cast<int>(phase), HardwareText(result.fingerprint())),
                        kSeparator))) {}

std::optional<StoredBaseline> BaselineOf(Transaction& store, const SeriesName& name, int64_t run) {
  const auto series =
      store.First("SELECT number, baseline FROM series WHERE schedule = $1 AND key = $2",
                  {name.schedule, name.key});
  if (!series) return std::nullopt;
  StoredBaseline baseline;
  for (const Row& row :
       store.Run("SELECT point FROM points WHERE series = $1 AND run < $3 "
                 "AND (run = $2 OR (run > $2 AND steady = 1)) ORDER BY run LIMIT $4",
                 {(*series)[0], (*series)[1], run, kLevelRuns})) {
    const auto point = store.Parse<v1::Series::Point>(row[0]);
    if (baseline.run.empty()) {
      baseline = {point.run(), point.torch(), {.contention = point.contention()}};
    }
    baseline.expected.seconds.push_back(point.seconds());
  }
  if (baseline.run.empty()) return std::nullopt;
  std::vector<double> latest;
  for (const Row& row : store.Run(
           "SELECT seconds FROM points WHERE series = $1 AND run < $2 ORDER BY run DESC LIMIT $3",
           {(*series)[0], run, kNoiseRuns})) {
    latest.push_back(row[0].Real());
  }
  baseline.expected.noise = RunNoise(latest);
  return baseline;
}

void RecordTimings(Transaction& store, int64_t run, const v1::Run& summary,
                   const v1::Options& options, const v1::Result& result, absl::Time now) {
  for (const v1::Timing& timing : result.timings()) {
    if (!(timing.median_seconds() > 0)) continue;
    const auto found =
        std::ranges::find(result.comparisons(), timing.phase(), &v1::Comparison::phase);
    const v1::Comparison comparison =
        found != result.comparisons().end() ? *found : v1::Comparison();
    const SeriesName name(summary.schedule(), result, options, timing.phase());
    const auto series = store.First(
        "INSERT INTO series VALUES ((SELECT coalesce(max(number), 0) + 1 FROM series), "
        "$1, $2, $3, $4, $5, $6, $7) ON CONFLICT (schedule, key) DO UPDATE SET "
        "baseline = CASE WHEN $5 IN ($8, $9) THEN $3 ELSE series.baseline END, "
        "updated = $4, change = $5, ratio = $6, description = $7 RETURNING number",
        {name.schedule, name.key, run, absl::ToUnixMicros(now), comparison.change(),
         comparison.ratio(), Describe(summary, result, timing.phase()), v1::CHANGE_FASTER,
         v1::CHANGE_NO_BASELINE});
    if (!series) return;
    v1::Series::Point point;
    point.set_run(summary.id());
    *point.mutable_time() = summary.created();
    point.set_seconds(timing.median_seconds());
    point.set_low_seconds(timing.low_seconds());
    point.set_high_seconds(timing.high_seconds());
    point.set_contention(timing.contention());
    *point.mutable_labels() = summary.labels();
    point.set_torch(result.fingerprint().torch());
    store.Run("INSERT INTO points VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
              {(*series)[0], run, absl::ToUnixMicros(now), point.seconds(),
               comparison.change() == v1::CHANGE_SAME, point});
  }
}

bool Muted(Transaction& store, const std::string& subject, const std::string& case_name,
           absl::Time now) {
  return std::ranges::any_of(
      store.Run("SELECT subjects FROM mutes WHERE until > $1", {absl::ToUnixMicros(now)}),
      [&](const Row& row) { return Selects(row[0].Text(), subject, case_name); });
}

absl::StatusOr<v1::HistoryResponse> GetHistory(Transaction& store,
                                               const v1::HistoryRequest& request,
                                               absl::Time /*now*/) {
  for (const std::string& text : request.subjects())
    RETURN_IF_ERROR(Selector::Parse(text).status());
  v1::HistoryResponse response;
  size_t bytes = 0;
  for (const Row& row : store.Run("SELECT number, baseline, description FROM series "
                                  "WHERE $1 IN ('', schedule) ORDER BY key, schedule",
                                  {request.schedule()})) {
    auto series = store.Parse<v1::Series>(row[2]);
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
    FillSeries(store, row, request, series);
    bytes += series.ByteSizeLong();
    if (!series.points().empty()) *response.add_series() = std::move(series);
  }
  return response;
}

absl::StatusOr<v1::AcceptResponse> Accept(Transaction& store, const v1::AcceptRequest& request,
                                          absl::Time /*now*/) {
  ASSIGN_OR_RETURN(const RunRecord run, RunRecord::Find(store, request.run()));
  v1::AcceptResponse response;
  response.set_schedule(run.summary().schedule());
  if (response.schedule().empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "run ", run.summary().id(),
        " is of no schedule, and only schedules keep baselines; name it with --baseline instead"));
  }
  for (const Row& row :
       store.Run("SELECT number, description FROM series WHERE schedule = $1 AND EXISTS "
                 "(SELECT 1 FROM points WHERE points.series = series.number AND points.run = $2)",
                 {response.schedule(), run.number()})) {
    const auto series = store.Parse<v1::Series>(row[1]);
    if (!AnySelects(request.subjects(), series.of().subject(), series.of().case_())) continue;
    store.Run("UPDATE series SET baseline = $2, change = $3, ratio = 1 WHERE number = $1",
              {row[0], run.number(), v1::CHANGE_SAME});
    response.set_series(response.series() + 1);
  }
  if (response.series() > 0) return response;
  return absl::NotFoundError(absl::StrCat("run ", run.summary().id(), " has no such timing"));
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
    store.Run("DELETE FROM mutes WHERE until <= $1", {absl::ToUnixMicros(now)});
    RETURN_IF_ERROR(Selector::Parse(request.subjects()).status());
    const bool lifted =
        store.First("DELETE FROM mutes WHERE subjects = $1 RETURNING 1", {request.subjects()})
            .has_value();
    if (request.seconds() > 0) {
      store.Run("INSERT INTO mutes VALUES ($1, $2, $3)",
                {request.subjects(), absl::ToUnixMicros(now + absl::Seconds(request.seconds())),
                 request.reason()});
    } else if (!lifted) {
      return absl::NotFoundError(
          absl::StrCat("'", request.subjects(), "' is not muted; `gradgate mute` lists what is"));
    }
  }
  v1::Mutes mutes;
  for (const Row& row :
       store.Run("SELECT subjects, until, reason FROM mutes WHERE until > $1 ORDER BY 1",
                 {absl::ToUnixMicros(now)})) {
    v1::Mute& mute = *mutes.add_mutes();
    mute.set_subjects(row[0].Text());
    *mute.mutable_until() = TimestampOf(absl::FromUnixMicros(row[1].Int()));
    mute.set_reason(row[2].Text());
  }
  return mutes;
}

}  // namespace gradgate
