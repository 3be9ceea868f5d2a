// The checks. Each is one file, and one line in kChecks. They may throw what errors.h lists.
#pragma once

#include <array>

#include "engine/checks/shared/finding.h"
#include "engine/checks/shared/point.h"

namespace gradgate {

Finding CheckForward(Point& point);
Finding CheckGradient(Point& point);
Finding CheckForwardMode(Point& point);
Finding CheckSecondOrder(Point& point);
Finding CheckForwardOverForward(Point& point);
Finding CheckLayout(Point& point);
Finding CheckPurity(Point& point);
Finding CheckPrecision(Point& point);

struct CheckEntry {
  // Which points a check runs at, besides the declared one.
  enum Reach {
    // Every swept size and value profile.
    kEverywhere,
    // Small swept sizes; value profiles only when asked to be thorough.
    kSmallSizes,
    // One size at which no dimension is 1 or a multiple of a tile.
    kOddSize,
  };

  v1::Check kind;
  Finding (*run)(Point&);
  Reach reach;
  bool by_default;
  // Whether it makes sense for a subject that is compiled anew for each way of calling it.
  bool when_compiled;
};

// `errors` is not here: it is for a case that must raise, and so has no points.
inline constexpr std::array<CheckEntry, 8> kChecks = {{
    {v1::CHECK_FORWARD, CheckForward, CheckEntry::kEverywhere, true, true},
    {v1::CHECK_GRADIENT, CheckGradient, CheckEntry::kEverywhere, true, true},
    {v1::CHECK_FORWARD_MODE, CheckForwardMode, CheckEntry::kSmallSizes, true, false},
    {v1::CHECK_SECOND_ORDER, CheckSecondOrder, CheckEntry::kSmallSizes, true, false},
    {v1::CHECK_FORWARD_OVER_FORWARD, CheckForwardOverForward, CheckEntry::kSmallSizes, false,
     false},
    {v1::CHECK_LAYOUT, CheckLayout, CheckEntry::kOddSize, true, false},
    {v1::CHECK_PURITY, CheckPurity, CheckEntry::kOddSize, true, false},
    {v1::CHECK_PRECISION, CheckPrecision, CheckEntry::kEverywhere, true, true},
}};

}  // namespace gradgate
