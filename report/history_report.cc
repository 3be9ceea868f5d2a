#include "report/history_report.h"

#include <algorithm>

#include "common/text.h"
#include "report/phrases.h"
#include "report/text_table.h"

namespace gradgate {
namespace {

std::string SeriesText(const v1::Series& series, bool points) {
  const v1::Result& of = series.of();
  const std::string heading =
      absl::StrCat(CaseName(of), "  ", FullSettingText(of), "  ", Name(series.phase()),
                   series.schedule().empty() ? "" : "  schedule ", series.schedule(), "\n  ",
                   CountText(series.points_size(), "run"), " on ", HardwareText(of.fingerprint()),
                   series.shifts().empty() ? "; no change found\n" : "\n");
  Table table;
  for (int i = 0; i < series.points_size(); ++i) {
    const v1::Series::Point& point = series.points(i);
    const auto shift = std::ranges::find(series.shifts(), point.run(), &v1::Series::Shift::run);
    std::string note = shift != series.shifts().end() ? "<- " + ShiftText(*shift) : "";
    if (!points && note.empty() && i + 1 < series.points_size()) continue;
    if (point.run() == series.baseline()) note += note.empty() ? "(baseline)" : " (baseline)";
    if (point.disturbed()) note += " (disturbed)";
    if (i > 0 && point.torch() != series.points(i - 1).torch()) note += " PyTorch " + point.torch();
    table.push_back({"  " + point.run(), TimeText(point.time()), SecondsText(point.seconds()),
                     ShortLabelsText(point.labels()), note});
  }
  return Printable(heading) + TableText(table);
}

}  // namespace

std::string HistoryText(const v1::HistoryResponse& history, bool points) {
  std::string text;
  for (const v1::Series& series : history.series()) text += SeriesText(series, points);
  if (history.left_out() > 0) {
    absl::StrAppend(&text, history.left_out(), " more series match; name fewer subjects\n");
  }
  return text;
}

std::string MutesText(const v1::Mutes& mutes) {
  Table table = {{"MUTED", "UNTIL", "REASON"}};
  for (const v1::Mute& mute : mutes.mutes()) {
    table.push_back({mute.subjects(), TimeText(mute.until()), mute.reason()});
  }
  return TableText(table);
}

std::string SchedulesText(const v1::Schedules& schedules) {
  return TableText(SchedulesTable(schedules));
}

}  // namespace gradgate
