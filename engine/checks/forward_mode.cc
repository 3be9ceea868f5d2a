// forward-mode: the JVP is the derivative of forward.
#include "engine/checks/checks.h"
#include "engine/checks/shared/derivatives.h"

namespace gradgate {

Finding CheckForwardMode(Point& point) {
  const Evaluator& subject = point.subject();
  return CheckIfImplemented(point, {numeric::Direction::kForward, "tangent", "forward mode"}, [&] {
    return point.Derive(InputsForForwardMode(subject.instance().inputs), std::identity(),
                        subject.options());
  });
}

}  // namespace gradgate
