// forward-mode: the JVP is the derivative of forward.
#include "engine/checks/checks.h"
#include "engine/checks/shared/derivatives.h"
#include "engine/checks/shared/gradcheck_parts.h"

namespace gradgate {

Finding CheckForwardMode(Point& point) {
  const Evaluator& subject = point.subject();
  Finding finding =
      CheckIfImplemented(point, {numeric::Direction::kForward, "tangent", "forward mode"}, [&] {
        return point.Derive(InputsForForwardMode(subject.instance().inputs), std::identity(),
                            subject.options());
      });
  if (!finding.passed() || !point.options().undefined) return finding;
  return Combine(finding, CheckUndefinedTangents(point));
}

}  // namespace gradgate
