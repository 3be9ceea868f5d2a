#include "report/html/failure_charts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gradgate::html {
namespace {

// All lengths are in the SVG's pixels. The margins leave room for the axes' labels.
constexpr double kWidth = 360, kHeight = 220;
constexpr double kLeft = 52, kRight = kWidth - 16, kTop = 22, kBottom = kHeight - 34;
constexpr double kLargestCell = 36;
// A block is at least this thick, so that one row among thousands is visible.
constexpr double kThinnest = 3;

// Draws the tensor as a matrix, with its last dimension across and all others down.
Picture TensorMap(const std::string& name, const v1::Mismatch::Map& map,
                  const google::protobuf::RepeatedField<int64_t>& index) {
  double rows = 1, columns = 1;
  Position entry;
  for (int d = 0; d < std::min(map.shape_size(), index.size()); ++d) {
    entry = {static_cast<double>(index[d]), entry.y * columns + entry.x};
    rows *= std::exchange(columns, static_cast<double>(map.shape(d)));
  }
  const Axis across{0, columns, kLeft, std::min(kRight, kLeft + columns * kLargestCell)};
  const Axis down{0, rows, kTop, std::min(kBottom, kTop + rows * kLargestCell)};
  Picture picture{kWidth, kHeight};
  picture.Box("tensor", {across.from, down.from}, {across.to, down.to});
  const auto span = [](const Axis& axis, int64_t begin, int64_t end) {
    const double from = std::min(axis.At(static_cast<double>(begin)), axis.to - kThinnest);
    return std::pair(from, std::max(axis.At(static_cast<double>(end)), from + kThinnest));
  };
  for (const v1::Mismatch::Map::Region& region : map.wrong()) {
    const auto [left, right] = span(across, region.column_begin(), region.column_end());
    const auto [top, bottom] = span(down, region.row_begin(), region.row_end());
    picture.Box("faulty", {left, top}, {right, bottom});
    picture.shapes.back().note =
        absl::StrFormat("rows %d to %d, columns %d to %d", region.row_begin(), region.row_end() - 1,
                        region.column_begin(), region.column_end() - 1);
  }
  picture.Dot("entry", {across.At(entry.x + 0.5), down.At(entry.y + 0.5)}, 6);
  for (const double row : {0.0, rows - 1}) {
    picture.labels.push_back({"end", {kLeft - 8, down.At(row + 0.5) + 4}, absl::StrCat(row)});
  }
  for (const double column : {0.0, columns - 1}) {
    picture.labels.push_back({"middle", {across.At(column + 0.5), kTop - 8}, absl::StrCat(column)});
  }
  picture.caption = absl::StrCat(
      "`", name, map.shape().empty() ? "`, a scalar" : "`, of shape ",
      absl::StrJoin(map.shape(), " × "),
      map.shape_size() > 2 ? ", with all but its last dimension down" : "",
      ". The ring is the entry named above",
      map.wrong().empty() ? "; no others were looked for." : "; each red block holds a wrong one.");
  return picture;
}

// Both axes are in powers of ten.
Picture StepChart(const v1::Mismatch& mismatch) {
  std::vector<Position> gaps, errors;
  Axis across{HUGE_VAL, -HUGE_VAL, kLeft, kRight}, up{HUGE_VAL, -HUGE_VAL, kBottom, kTop};
  const auto add = [&](std::vector<Position>& curve, double size, double value) {
    const Position position{std::log10(size), std::log10(value)};
    if (!std::isfinite(position.x + position.y)) return;
    curve.push_back(position);
    across = {std::min(across.low, position.x), std::max(across.high, position.x), kLeft, kRight};
    up = {std::min(up.low, position.y - 1), std::max(up.high, position.y + 1), kBottom, kTop};
  };
  for (const v1::Mismatch::Step& step : mismatch.steps()) {
    add(gaps, step.size(), std::abs(step.slope() - mismatch.actual()));
    add(errors, step.size(), step.error());
  }
  if (gaps.empty()) return {};
  Picture chart{kWidth, kHeight,
                "Red: how far finite differences are from the derivative given. Blue: their own "
                "error. A right derivative would follow the blue line down."};
  const auto power = [](double tick) { return absl::StrFormat("1e%.0f", tick + 0.0); };
  for (const double tick : up.Ticks(1)) {
    chart.Line("rule", {{kLeft, up.At(tick)}, {kRight, up.At(tick)}});
    chart.labels.push_back({"end", {kLeft - 8, up.At(tick) + 4}, power(tick)});
  }
  for (const double tick : across.Ticks(1)) {
    chart.labels.push_back({"middle", {across.At(tick), kBottom + 15}, power(tick)});
  }
  chart.labels.push_back({"middle", {(kLeft + kRight) / 2, kHeight - 4}, "step size"});
  chart.labels.push_back({"end", {kLeft - 8, kTop - 8}, "error"});
  for (auto& [style, curve] : {std::pair("curve", &errors), std::pair("curve gap", &gaps)}) {
    for (Position& position : *curve) position = {across.At(position.x), up.At(position.y)};
    chart.Line(style, *curve);
  }
  return chart;
}

}  // namespace

std::vector<Picture> FailureCharts(const v1::Mismatch& mismatch) {
  std::vector<Picture> charts;
  if (mismatch.has_input_map())
    charts.push_back(TensorMap(mismatch.input(), mismatch.input_map(), mismatch.input_index()));
  if (mismatch.has_output_map())
    charts.push_back(TensorMap(mismatch.output(), mismatch.output_map(), mismatch.output_index()));
  if (Picture steps = StepChart(mismatch); !steps.shapes.empty())
    charts.push_back(std::move(steps));
  return charts;
}

}  // namespace gradgate::html
