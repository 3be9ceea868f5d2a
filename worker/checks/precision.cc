// precision: outputs and gradients in a narrow type are those of a wider run at the same values, to
// within what rounding does to a sound implementation.
#include "worker/checks/checks.h"
#include "worker/checks/rounding.h"

namespace gradgate {

Finding CheckPrecision(Point& point) {
  if (point.exact()) return Finding::Skip("float64 is the yardstick");
  if (point.context().tiny) return {};
  const std::optional<Against> wider = WiderThan(point);
  if (!wider) return Finding::Skip("the subject takes no wider dtype, and no reference matches it");
  using Part = Comparison::Part;
  if (!point.subject().carries_gradient())
    return HoldAgainst(point, *wider, std::nullopt, {Part::kOutputs});
  return HoldAgainst(point, *wider, numeric::Direction::kReverse,
                     {Part::kOutputs, Part::kDerivatives});
}

}  // namespace gradgate
