// The check of one derivative, which the gradient, forward-mode and higher-order checks share.
#pragma once

#include <string>

#include "engine/checks/shared/finding.h"
#include "engine/checks/shared/point.h"

namespace gradgate {

struct Derivative {
  numeric::Direction direction;
  // "gradient", and what computes it: "backward".
  std::string noun;
  std::string source;
  // It goes through torch.func. Much correct code does not support that, so any error means that
  // the subject does not have this derivative. Where no tangent comes out, it counts as zero.
  bool functional = false;
};

// In float64, by finite differences. In a narrower type, the same subject's float64 derivative is
// checked so, and the narrow one is compared with it. With no float64 it is compared with the
// reference's, and with neither, with finite differences in its own type.
Finding CheckDerivative(Point& point, const Derivative& derivative);

// The same for a derivative that a subject need not have: if `make` or the first use of the point
// that it makes says so, the finding is a skip.
Finding CheckIfImplemented(Point& base, const Derivative& derivative,
                           const std::function<Point()>& make);

// The point's inputs, with those that cannot carry a tangent held constant.
std::vector<Input> InputsForForwardMode(const std::vector<Input>& inputs);

}  // namespace gradgate
