#include "report/html/history_chart.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "report/phrases.h"

namespace gradgate::html {
namespace {

using Point = v1::Series::Point;

// All lengths are in the SVG's pixels. The margins leave room for the axes' labels.
constexpr double kWidth = 560, kHeight = 210;
constexpr double kLeft = 62, kRight = kWidth - 6, kTop = 22, kBottom = kHeight - 24;
// Keeps the first and the last dot off the frame.
constexpr double kInset = 14;
// The axis reaches at least this far beyond the medians, so that noise does not look like change.
constexpr double kMargin = 0.12;
// The width of a label, roughly.
constexpr double kLabelWidth = 130;
// With more points than this, the dots are drawn smaller so that they do not touch.
constexpr int kManyPoints = 60;

Axis SecondsAxis(const v1::Series& series) {
  Axis axis{HUGE_VAL, 0, kBottom, kTop};
  for (const Point& point : series.points()) {
    axis.low = std::min(axis.low, point.seconds() * (1 - kMargin));
    axis.high = std::max(axis.high, point.seconds() * (1 + kMargin));
  }
  // Far enough from the bottom for the lowest level to be read.
  axis.low = std::max(0.0, axis.low - kMargin / 2 * (axis.high - axis.low));
  return axis;
}

std::string Note(const Point& point) {
  return absl::StrFormat("%s (%s to %s)%s\nrun %s, %s\n%s\nPyTorch %s",
                         SecondsText(point.seconds()), SecondsText(point.low_seconds()),
                         SecondsText(point.high_seconds()),
                         point.disturbed() ? ", disturbed by other programs" : "", point.run(),
                         TimeText(point.time()), ShortLabelsText(point.labels()), point.torch());
}

void DrawShifts(const v1::Series& series, const Axis& runs, Picture& chart) {
  double labelled_from = HUGE_VAL;
  // Where labels would overlap, the latest shift keeps its label.
  for (auto shift = series.shifts().rbegin(); shift != series.shifts().rend(); ++shift) {
    const auto first = std::ranges::find(series.points(), shift->run(), &Point::run);
    const double x = runs.At(static_cast<double>(first - series.points().begin()) - 0.5);
    const std::string tone = shift->ratio() > 1 ? "slower" : "faster";
    chart.Line("shift " + tone, {{x, kTop - 4}, {x, kBottom}});
    const double centre = std::clamp(x, kLabelWidth / 2, kWidth - kLabelWidth / 2);
    if (centre + kLabelWidth > labelled_from) continue;
    chart.labels.push_back({"middle " + tone, {centre, kTop - 9}, ShiftText(*shift)});
    labelled_from = centre;
  }
}

}  // namespace

Picture HistoryChart(const v1::Series& series) {
  const auto& points = series.points();
  const Axis runs{0, points.size() - 1.0, kLeft + kInset, kRight - kInset};
  const Axis seconds = SecondsAxis(series);
  Picture chart{kWidth, kHeight};
  for (const double tick : seconds.Ticks()) {
    const double y = seconds.At(tick);
    chart.Line("rule", {{kLeft, y}, {kRight, y}});
    chart.labels.push_back({"end", {kLeft - 6, y + 4}, tick > 0 ? SecondsText(tick) : "0"});
  }
  const auto minute = [](const Point& point) {
    const std::string text = TimeText(point.time());
    return text.substr(0, text.rfind(':'));
  };
  chart.labels.push_back({"", {kLeft, kHeight - 6}, minute(points[0])});
  chart.labels.push_back({"end", {kRight, kHeight - 6}, minute(points[points.size() - 1])});

  std::vector<Position> medians, band, lows;
  for (int i = 0; i < points.size(); ++i) {
    const auto position = [&](double value) {
      return Position{runs.At(i), seconds.At(std::clamp(value, seconds.low, seconds.high))};
    };
    medians.push_back(position(points[i].seconds()));
    band.push_back(position(points[i].high_seconds()));
    lows.push_back(position(points[i].low_seconds()));
  }
  band.insert(band.end(), lows.rbegin(), lows.rend());
  chart.Line("band", band);
  chart.Line("curve", medians);
  DrawShifts(series, runs, chart);
  for (int i = 0; i < points.size(); ++i) {
    if (points[i].run() == series.baseline()) chart.Dot("ring", medians[i], 6);
    Picture::Shape& dot = chart.Dot("dot", medians[i], points.size() > kManyPoints ? 2 : 3);
    dot.note = Note(points[i]);
    dot.run = points[i].run();
  }
  return chart;
}

}  // namespace gradgate::html
