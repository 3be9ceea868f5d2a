// The judgement that the gradient, forward-mode and higher-order checks share.
#pragma once

#include <string>

#include "engine/checks/finding.h"
#include "engine/checks/point.h"

namespace gradgate {

struct Derivative {
  numeric::Direction direction;
  // "gradient", and what computes it: "backward".
  std::string noun;
  std::string source;
  // It goes through torch.func, which much sound code was never written for, so any error means
  // that the subject does not have it; and which hands its caller zeros where no tangent comes out.
  bool functional = false;
};

// In float64, by finite differences. In a narrower type, the same subject's float64 derivative is
// judged so, and the narrow one is held against it; with no float64, against the reference's; and
// with neither, by finite differences in its own type.
Finding CheckDerivative(Point& point, const Derivative& derivative);

// The same for a derivative that a subject need not have: if `make` or the first use of the point
// that it makes says so, the finding is a skip.
Finding CheckIfClaimed(Point& base, const Derivative& derivative,
                       const std::function<Point()>& make);

// The point's inputs, with those that cannot carry a tangent held constant.
std::vector<Input> InputsForForwardMode(const std::vector<Input>& inputs);

}  // namespace gradgate
