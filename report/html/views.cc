// The frame of every page, the parts that pages share, and the pages that are lists.
#include "report/html/views.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/version.h"
#include "proto/service.pb.h"
#include "report/html/history_chart.h"
#include "report/html/parts.h"
#include "report/html/render.h"
#include "report/phrases.h"

namespace gradgate::html {
namespace {

// These keep a page quick to load. docs/pages.md states them.
constexpr size_t kMaxRows = 500;
constexpr size_t kChartsServed = 12;
constexpr size_t kChartsInReport = 48;

json CellData(const std::string& heading, const std::string& text,
              const ColumnLinks& column_links) {
  static const std::set<std::string> kBadges = {"OUTCOME", "CHANGE", "VERDICT", "WAS", "IS"};
  const auto column_link = column_links.find(heading);
  constexpr size_t kLongestUnbroken = 24;
  return {{"text", text},
          {"prose", text.size() > kLongestUnbroken},
          {"link", column_link == column_links.end() ? json() : OrNull(column_link->second(text))},
          {"tone",
           kBadges.contains(heading) ? OrNull(text.substr(0, text.find_first_of(" ,"))) : json()}};
}

Page ListPage(const std::string& title, json table, const std::string& advice, json more = {}) {
  return {title, title,
          Render("list.html", {{"title", title},
                               {"table", std::move(table)},
                               {"advice", advice},
                               {"more", std::move(more)}}),
          /*live=*/true};
}

json SeriesData(const v1::Series& series, const Links& links) {
  json shifts = json::array();
  for (const v1::Series::Shift& shift : series.shifts()) {
    const auto& point = *std::ranges::find(series.points(), shift.run(), &v1::Series::Point::run);
    shifts.push_back({{"tone", shift.ratio() > 1 ? "slower" : "faster"},
                      {"text", ShiftText(shift)},
                      {"run", shift.run()},
                      {"link", OrNull(links.Run(shift.run()))},
                      {"when", TimeText(point.time())},
                      {"labels", ShortLabelsText(point.labels())}});
  }
  const v1::Result& of = series.of();
  return {{"name", CaseName(of)},
          {"setting", absl::StrCat(Name(series.phase()), " · ", FullSettingText(of))},
          {"about", absl::StrCat(CountText(series.points_size(), "run"),
                                 series.schedule().empty() ? "" : " of ", series.schedule(), " on ",
                                 HardwareText(of.fingerprint()))},
          {"picture", PictureData(HistoryChart(series), links)},
          {"shifts", std::move(shifts)}};
}

template <typename Enum>
json ChoiceData(const char* name, const google::protobuf::RepeatedField<int>& chosen) {
  const auto& type = *google::protobuf::GetEnumDescriptor<Enum>();
  json names = json::array();
  for (int value = 1; value < type.value_count(); ++value) names.push_back(NameOf(type, value));
  return {{"name", name},
          {"values", std::move(names)},
          {"chosen", chosen.empty() ? "" : NameOf(type, chosen[0])}};
}

}  // namespace

json TableData(std::string_view title, const Table& table, const ColumnLinks& column_links) {
  if (table.size() < 2) return {};
  const size_t shown = std::min(table.size() - 1, kMaxRows);
  json headings = json::array(), rows(shown, json::array());
  for (size_t column = 0; column < table[0].size(); ++column) {
    const auto blank = [&](const auto& row) { return row[column].empty(); };
    if (std::all_of(table.begin() + 1, table.end(), blank)) continue;
    headings.push_back(table[0][column]);
    for (size_t row = 0; row < shown; ++row) {
      rows[row].push_back(CellData(table[0][column], table[row + 1][column], column_links));
    }
  }
  return {{"title", OrNull(std::string(title))},
          {"headings", std::move(headings)},
          {"rows", std::move(rows)},
          {"left_out", table.size() - 1 - shown}};
}

json FactsData(const std::vector<Fact>& facts) {
  json data = json::array();
  for (const Fact& fact : facts) {
    if (fact.text.empty()) continue;
    data.push_back({{"name", fact.name}, {"text", fact.text}, {"link", OrNull(fact.link)}});
  }
  return data;
}

json PictureData(const Picture& picture, const Links& links) {
  json shapes = json::array(), labels = json::array();
  for (const Picture::Shape& shape : picture.shapes) {
    shapes.push_back({{"style", shape.style},
                      {"path", shape.path},
                      {"note", OrNull(shape.note)},
                      {"link", OrNull(links.Run(shape.run))}});
  }
  for (const Picture::Label& label : picture.labels) {
    labels.push_back({{"style", label.style},
                      {"x", std::lround(label.at.x)},
                      {"y", std::lround(label.at.y)},
                      {"text", label.text}});
  }
  return {{"width", picture.width},
          {"height", picture.height},
          {"caption", OrNull(picture.caption)},
          {"shapes", std::move(shapes)},
          {"labels", std::move(labels)}};
}

Page RunsPage(const v1::ListRunsResponse& runs, int limit, const Links& links) {
  const bool more = runs.runs_size() == limit && limit < static_cast<int>(kMaxRows);
  return ListPage("Runs",
                  TableData("", RunsTable(runs), {{"RUN", std::bind_front(&Links::Run, &links)}}),
                  "No runs yet. `gradgate check nn.Linear` makes one.",
                  more ? json(absl::StrCat("/?limit=", kMaxRows)) : json());
}

Page WorkersPage(const v1::ListWorkersResponse& workers, const Links& links) {
  return ListPage("Workers", TableData("", WorkersTable(workers)),
                  links.server.empty()
                      ? "Local commands run their own workers."
                      : absl::StrCat("No worker is alive. `gradgate worker --server ", links.server,
                                     "` starts one."));
}

Page SchedulesPage(const v1::Schedules& schedules, const Links& links) {
  const auto history = [&](const std::string& name) { return links.History("", name); };
  return ListPage(
      "Schedules",
      TableData("", SchedulesTable(schedules),
                {{"LAST RUN", std::bind_front(&Links::Run, &links)}, {"SCHEDULE", history}}),
      "No schedules. `gradgate schedule add` makes one.");
}

Page ErrorPage(const absl::Status& status) {
  Page page = ListPage(absl::IsNotFound(status) ? "Not found" : "Cannot show this", {},
                       std::string(status.message()));
  page.live = false;
  return page;
}

Page HistoryPage(const v1::HistoryRequest& request, const v1::HistoryResponse& history,
                 const Links& links) {
  std::vector<const v1::Series*> all;
  for (const v1::Series& series : history.series()) all.push_back(&series);
  std::ranges::stable_sort(all, std::greater(), [](const v1::Series* series) {
    return series->shifts().empty() ? 0 : series->shifts().rbegin()->ratio();
  });
  json charted = json::array();
  Table others = {{"SUBJECT", "ON", "PHASE", "SCHEDULE", "RUNS", "LATEST", "CHANGE"}};
  for (const v1::Series* series : all) {
    if (charted.size() < (links.in_report() ? kChartsInReport : kChartsServed)) {
      charted.push_back(SeriesData(*series, links));
      continue;
    }
    others.push_back({CaseName(series->of()), FullSettingText(series->of()), Name(series->phase()),
                      series->schedule(), absl::StrCat(series->points_size()),
                      SecondsText(series->points().rbegin()->seconds()),
                      series->shifts().empty() ? "" : ShiftText(*series->shifts().rbegin())});
  }
  const auto narrow = [&](const std::string& subject) {
    return links.in_report() ? "" : links.History(subject, request.schedule());
  };
  const json devices = {{"name", "device"},
                        {"values", json::array({"cpu", "cuda"})},
                        {"chosen", absl::StrJoin(request.devices(), "")}};
  const json form = {
      {"subject", absl::StrJoin(request.subjects(), "")},
      {"schedule", request.schedule()},
      {"choices", json::array({ChoiceData<v1::Dtype>("dtype", request.dtypes()), devices,
                               ChoiceData<v1::Phase>("phase", request.phases())})}};
  return {
      "History", "History",
      Render("history.html", {{"form", links.in_report() ? json() : form},
                              {"charted", std::move(charted)},
                              {"table", TableData("Other series", others, {{"SUBJECT", narrow}})},
                              {"left_out", history.left_out()}})};
}

std::string Document(const Page& page, const Links& links) {
  json sections = json::array();
  const auto add = [&](const char* name, const std::string& link) {
    if (link.empty()) return;
    sections.push_back({{"name", name}, {"link", link}, {"current", name == page.section}});
  };
  if (links.in_report()) {
    add("Run", links.Run(links.report));
    add("History", links.History("", ""));
  } else {
    add("Runs", "/");
    add("Workers", "/workers");
    add("Schedules", "/schedules");
    add("History", "/history");
  }
  const json data = {{"title", page.title},
                     {"live", page.live},
                     {"report", links.in_report()},
                     {"sections", std::move(sections)},
                     {"policy", ContentSecurityPolicy()},
                     {"version", kVersion},
                     {"zone", absl::FormatTime("%Z", absl::Now(), absl::LocalTimeZone())}};
  return absl::StrCat(Render("top.html", data), page.body, Render("bottom.html", data));
}

}  // namespace gradgate::html
