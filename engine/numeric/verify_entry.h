// Decides whether one analytic slope, usually one Jacobian entry, is wrong. Every failure of a
// finite derivative comes from VerifyEntry. Keeps no state between calls.
//
// A slope passes if its error is within the sum of:
//   - the step sweep's error bar or, at a kink, the interval between the one-sided slopes;
//   - one float32 rounding, since constants are often written for float32;
//   - the measured noise of the analytic derivative itself;
//   - the size of any kink that other inputs put in the same outputs. At a three-way tie, a correct
//     subgradient need not lie between the one-sided slopes of any one input.
#pragma once

#include <optional>
#include <string>

#include "engine/numeric/function.h"
#include "engine/numeric/region.h"
#include "engine/numeric/slope.h"
#include "engine/numeric/step_sweep.h"

namespace gradgate::numeric {

// Whether the derivative is checked at a kink.
enum class Kinks {
  // The user chose the values: the derivative must lie between the one-sided slopes.
  kChecked,
  // The checker chose the values: the derivative is checked only where the function is smooth.
  kSkipped,
};

struct Rules {
  Kinks kinks = Kinks::kChecked;
  // An error in an entry below this is accepted.
  double negligible = 0;
  // A projection's gap below `negligible` is not searched for a wrong entry. This saves calls, but
  // can miss a fault in an output that has little weight.
  bool skip_negligible_gaps = false;
  // An error is accepted up to this fraction of the entry, plus that of the typical entry.
  double accuracy = 0;
};

// A wrong derivative, in units of one output per one input.
struct Fault {
  // Positions in the flat vectors; the first, if several inputs or outputs are involved.
  int64_t input = 0;
  int64_t output = 0;
  int64_t inputs_involved = 1;
  int64_t outputs_involved = 1;
  double analytic = 0;
  double measured = 0;
  double bar = 0;
  // `measured` ± `bar` spans the one-sided slopes.
  bool kinked = false;
  std::string pattern;
  // Of the blocks that hold `input` and `output`. Empty if they were not looked for.
  std::vector<Region> input_regions, output_regions;
  // The central differences that `measured` was chosen from.
  std::vector<Estimate> estimates;
  // The point, and the direction and cotangent that show it.
  Vector x, u, v;
};

struct EntryResult {
  std::optional<Fault> fault;
  // Set if the derivative is right only at steps of this size, as when the function rounds inside.
  std::optional<double> step;
};

struct EntryOptions {
  Rules rules;
  Background background;
  // u moves tied inputs together, so the kinks between them do not matter.
  bool ties_kept = false;
  // A longer step changes a discrete choice, such as an order or a mask.
  double longest_step = kInfinity;
};

// Compares the analytic v·J·u with a StepSweep.
EntryResult VerifyEntry(const Site& site, Vector u, const Vector& v, const EntryOptions& options,
                        Random& random);

// Fills in the positions and counts of a fault seen along u and v, and converts its units.
Fault FaultAlong(const Site& site, const Vector& u, const Vector& v, double analytic,
                 double measured, double bar);

}  // namespace gradgate::numeric
