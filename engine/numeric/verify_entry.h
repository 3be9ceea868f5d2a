// Decides whether one claimed slope is wrong. Every failure of a derivative is a verdict of Try.
//
// A claim is acquitted if it lies within the ladder's bar; between the one-sided slopes of a kink;
// within float32's rounding of the true slope, as a constant written for float32 is; within its own
// measured noise; or within the size of a kink that other inputs put in the same outputs, since at
// a three-way tie a right subgradient need not lie between any one input's slopes.
#pragma once

#include <optional>
#include <string>

#include "engine/numeric/function.h"
#include "engine/numeric/region.h"
#include "engine/numeric/slope.h"
#include "engine/numeric/step_sweep.h"

namespace gradgate::numeric {

// Which kinks have their claims judged.
enum class Kinks {
  // The user chose the values: a claim must lie between the one-sided slopes.
  kChecked,
  // The checker chose them, so it holds the subject only to points where it is smooth.
  kSkipped,
};

struct Rules {
  Kinks kinks = Kinks::kChecked;
  // An error in an entry below this is not held against the subject.
  double negligible = 0;
  // Nor is a gap of that size looked into, though an output of little weight could hide a fault in
  // it.
  bool skip_negligible_gaps = false;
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
  // Where: the site, and the direction and cotangent that show it.
  Vector x, u, v;
};

struct EntryResult {
  std::optional<Fault> fault;
  // If the claim holds only at steps of this size, as when the function rounds inside.
  std::optional<double> step;
};

struct EntryOptions {
  Rules rules;
  Background background;
  // u moves tied inputs together, so the kinks between them do not matter.
  bool ties_kept = false;
};

EntryResult VerifyEntry(const Site& site, Vector u, const Vector& v, const EntryOptions& options,
                        Random& random);

// Fills in the positions and counts of a fault seen along u and v, and converts its units.
Fault FaultAlong(const Site& site, const Vector& u, const Vector& v, double analytic,
                 double measured, double bar);

}  // namespace gradgate::numeric
