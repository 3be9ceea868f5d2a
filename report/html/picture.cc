#include "report/html/picture.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace gradgate::html {

void Picture::Line(std::string style, const std::vector<Position>& positions) {
  std::string path;
  for (const Position& position : positions) {
    absl::StrAppendFormat(&path, "%c%.1f %.1f", path.empty() ? 'M' : 'L', position.x, position.y);
  }
  shapes.push_back({std::move(style), std::move(path)});
}

void Picture::Box(std::string style, Position corner, Position opposite) {
  Line(std::move(style),
       {corner, {opposite.x, corner.y}, opposite, {corner.x, opposite.y}, corner});
}

Picture::Shape& Picture::Dot(std::string style, Position centre, double radius) {
  // An SVG path has no circle, so this is an arc that ends 0.01 from its start.
  shapes.push_back({std::move(style), absl::StrFormat("M%.1f %.1fa%g %g 0 1 0 .01 0z", centre.x,
                                                      centre.y - radius, radius, radius)});
  return shapes.back();
}

std::vector<double> Axis::Ticks(double least) const {
  constexpr int kMostGaps = 5;
  const double rough = std::max(least, (high - low) / kMostGaps);
  if (!std::isnormal(rough)) return {};
  const double power = std::pow(10, std::floor(std::log10(rough)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= rough) step = factor * power;
  }
  std::vector<double> ticks;
  const double first = std::ceil(low / step);
  for (int i = 0; i <= kMostGaps && (first + i) * step <= high; ++i) {
    ticks.push_back((first + i) * step);
  }
  return ticks;
}

}  // namespace gradgate::html
