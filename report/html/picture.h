// A drawing as plain data. templates/picture.html turns it into SVG, and templates/style.css gives
// it its colours. Not thread-safe.
#pragma once

#include <string>
#include <vector>

namespace gradgate::html {

struct Position {
  double x = 0;
  double y = 0;
};

struct Picture {
  struct Shape {
    // CSS classes, and an SVG path.
    std::string style;
    std::string path;
    // A tooltip, and the id of the run that the shape links to. Either may be empty.
    std::string note;
    std::string run;
  };
  struct Label {
    std::string style;
    Position at;
    std::string text;
  };

  void Line(std::string style, const std::vector<Position>& positions);
  void Box(std::string style, Position corner, Position opposite);
  Shape& Dot(std::string style, Position centre, double radius);

  double width = 0;
  double height = 0;
  std::string caption;
  std::vector<Shape> shapes;
  std::vector<Label> labels;
};

// Maps values from `low` to `high` onto a picture's coordinates from `from` to `to`.
struct Axis {
  double At(double value) const {
    return high > low ? from + (to - from) * (value - low) / (high - low) : (from + to) / 2;
  }
  // Up to six round values within it, which are at least `least` apart.
  std::vector<double> Ticks(double least = 0) const;

  double low, high, from, to;
};

}  // namespace gradgate::html
