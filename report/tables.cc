#include "report/tables.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/outcome.h"
#include "common/steps.h"
#include "proto/service.pb.h"
#include "report/phrases.h"

namespace gradgate {
namespace {

// With up to this many comparisons, all are shown.
constexpr int kFewComparisons = 24;

// Three digits, in the largest fitting unit. Each unit is `step` times the one before.
std::string Scaled(double value, double step, const std::array<const char*, 5>& units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= step;
  return absl::StrFormat("%.3g %s", value, units.at(unit));
}

std::string TimingText(const v1::Timing& timing) {
  // The percentage is half of the spread.
  std::string text = absl::StrFormat("%s +-%.0f%%", SecondsText(timing.median_seconds()),
                                     50 * timing.spread_seconds() / timing.median_seconds());
  if (timing.has_cold())
    absl::StrAppend(&text, ", cold ", SecondsText(timing.cold().median_seconds()));
  if (timing.throttled()) text += ", throttled";
  return text;
}

std::string RateText(const v1::Timing& timing) {
  std::vector<std::string> rates;
  if (timing.flops_per_second() > 0) {
    rates.push_back(Scaled(timing.flops_per_second(), 1000,
                           {"FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"}));
  }
  if (timing.bytes_per_second() > 0) {
    rates.push_back(
        Scaled(timing.bytes_per_second(), 1000, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"}));
  }
  return absl::StrJoin(rates, ", ");
}

}  // namespace

Table WithHeadings(std::vector<std::string> heading, Table rows) {
  if (!rows.empty()) rows.insert(rows.begin(), std::move(heading));
  return rows;
}

Table ComparisonsTable(const v1::Run& run, bool all) {
  all |= run.comparisons_size() <= kFewComparisons;
  Table rows;
  for (const v1::Change change : {v1::CHANGE_SLOWER, v1::CHANGE_INCONCLUSIVE, v1::CHANGE_FASTER,
                                  v1::CHANGE_NO_BASELINE, v1::CHANGE_SAME}) {
    int shown = 0;
    for (const v1::Comparison& one : run.comparisons()) {
      if (one.change() != change || (!all && (change == v1::CHANGE_SAME || one.muted()))) continue;
      // One is enough to say why there is no baseline; the tally says for how many.
      if (!all && change == v1::CHANGE_NO_BASELINE && shown++ > 0) continue;
      const std::string before = one.ratio() == 0 ? "" : " " + SecondsText(one.baseline_seconds());
      rows.push_back({ChangeText(one), CaseName(one), FullSettingText(one), Name(one.phase()),
                      SecondsText(one.seconds()), one.baseline() + before, RatioText(one),
                      one.message()});
    }
  }
  const bool noted = std::ranges::any_of(rows, [](const auto& row) { return !row.back().empty(); });
  return WithHeadings(
      {"CHANGE", "SUBJECT", "ON", "PHASE", "TIME", "BASELINE", "RATIO", noted ? "NOTE" : ""},
      std::move(rows));
}

Table VerdictChangesTable(const v1::Run& run) {
  std::map<std::string_view, const v1::Result*> results;
  for (const v1::Result& result : run.results()) results[result.id()] = &result;
  Table rows;
  for (const v1::VerdictChange& change : run.verdict_changes()) {
    const v1::Result& result = *results.at(change.result());
    const char* kind = "changed";
    if (Wrong(change.after()) && !Wrong(change.before())) kind = "newly failing";
    if (Wrong(change.before()) && change.after() == v1::VERDICT_PASS) kind = "fixed";
    if (result.lost()) kind = "no longer checked";
    rows.push_back({kind, CaseName(result),
                    absl::StrCat(SettingText(result), " ", FailingSizesText(result)),
                    Name(change.before()), Name(change.after())});
  }
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row[0]; });
  return WithHeadings({"VERDICT", "SUBJECT", "ON", "WAS", "IS"}, std::move(rows));
}

Table TimingsTable(const v1::Run& run) {
  std::vector<const v1::Result*> timed;
  for (const v1::Result& result : run.results()) {
    if (!result.timings().empty()) timed.push_back(&result);
  }
  // Subjects that all have the same named sizes are ranked by their last phase, which is forward
  // plus backward if that was timed.
  const bool ranked =
      timed.size() > 1 && std::ranges::all_of(timed, [&](const v1::Result* one) {
        return !one->sizes().empty() && SizesText(one->sizes()) == SizesText(timed[0]->sizes()) &&
               one->timings().rbegin()->phase() == timed[0]->timings().rbegin()->phase();
      });
  const auto seconds = [](const v1::Result* one) {
    return one->timings().rbegin()->median_seconds();
  };
  if (ranked) {
    std::ranges::sort(timed, {}, [&](const v1::Result* one) {
      return std::pair(SettingText(*one), seconds(one));
    });
  }
  Table rows;
  bool rates = false;
  std::map<std::string, double> fastest;
  for (const v1::Result* result : timed) {
    std::vector<std::string> row = {
        CaseName(*result), SettingText(*result), SizesText(result->sizes()), "", "", ""};
    int64_t peak = 0;
    for (const v1::Timing& timing : result->timings()) {
      // Phases are numbered from 1, and their columns follow the first three.
      row.at(2 + timing.phase()) = TimingText(timing);
      peak = std::max(peak, timing.peak_memory_bytes());
    }
    if (ranked) {
      const double best = fastest.try_emplace(row[1], seconds(result)).first->second;
      row.push_back(absl::StrFormat("%.2fx", seconds(result) / best));
    }
    row.push_back(Scaled(static_cast<double>(peak), 1024, {"B", "KiB", "MiB", "GiB", "TiB"}));
    const v1::Timing* forward = FindTiming(*result, v1::PHASE_FORWARD);
    row.push_back(forward != nullptr ? RateText(*forward) : "");
    rates |= !row.back().empty();
    rows.push_back(std::move(row));
  }
  std::vector<std::string> heading = {"SUBJECT", "ON", "SIZES", "FORWARD", "BACKWARD", "BOTH"};
  if (ranked) heading.emplace_back("RELATIVE");
  if (!ranked) std::ranges::sort(rows);
  heading.insert(heading.end(), {"PEAK", rates ? "FORWARD RATE" : ""});
  return WithHeadings(std::move(heading), std::move(rows));
}

Table RunsTable(const v1::ListRunsResponse& runs) {
  Table table = {{"RUN", "STARTED", "OUTCOME", "RESULTS", "COMMAND", "LABELS"}};
  for (const v1::Run& run : runs.runs()) {
    table.push_back({run.id(), TimeText(run.created()), StatusText(run), TallyText(run),
                     CommandText(run), ShortLabelsText(run.labels())});
  }
  return table;
}

Table WorkersTable(const v1::ListWorkersResponse& workers) {
  Table table = {{"WORKER", "DEVICES", "SLOTS", "PYTORCH", "LABELS"}};
  for (const v1::Worker& worker : workers.workers()) {
    table.push_back({worker.id(), absl::StrJoin(worker.devices(), ","),
                     absl::StrCat(worker.slots()), worker.torch_build(),
                     LabelsText(worker.labels())});
  }
  return table;
}

Table SchedulesTable(const v1::Schedules& schedules) {
  Table table = {{"SCHEDULE", "CRON", "ZONE", "NEXT", "LAST RUN", "OUTCOME", "SUITE"}};
  for (const v1::Schedule& schedule : schedules.schedules()) {
    std::string suite = schedule.spec().suite();
    if (!schedule.repository().empty()) {
      absl::StrAppend(&suite, " in ", schedule.repository(), schedule.ref().empty() ? "" : " at ",
                      schedule.ref());
    }
    const std::string zone_name = schedule.timezone().empty() ? "UTC" : schedule.timezone();
    absl::TimeZone zone;  // UTC, if this machine lacks the server's zone.
    absl::LoadTimeZone(zone_name, &zone);
    const absl::Time next = absl::FromUnixSeconds(schedule.next().seconds());
    table.push_back({schedule.name(), schedule.cron(), zone_name,
                     absl::FormatTime("%Y-%m-%d %H:%M %Z", next, zone), schedule.last_run().id(),
                     schedule.has_last_run() ? StatusText(schedule.last_run()) : "", suite});
  }
  return table;
}

}  // namespace gradgate
