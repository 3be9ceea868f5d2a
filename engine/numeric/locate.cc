#include "engine/numeric/locate.h"

#include <cmath>

namespace gradgate::numeric {
namespace {

// Follows the half with the larger gap. `gap` is linear, so the second half's is the remainder.
template <typename SignedGap>
Vector Halve(const Vector& whole, SignedGap gap) {
  Range range = whole.all();
  double total = gap(whole);
  while (true) {
    while (range.size() > 1 && whole[range.begin] == 0) ++range.begin;
    while (range.size() > 1 && whole[range.end - 1] == 0) --range.end;
    if (range.size() == 1) return whole.Only(range);
    const Range first{range.begin, range.begin + range.size() / 2};
    const double in_first = gap(whole.Only(first));
    if (std::abs(in_first) >= std::abs(total - in_first)) {
      range = first;
      total = in_first;
    } else {
      range.begin = first.end;
      total -= in_first;
    }
  }
}

double Signed(const Gap& gap) { return gap.analytic - gap.measured; }

// Scales up very small weights, whose squares would underflow in VerifyEntry's allowances. Outputs
// get such weights when another output tensor is saturated and so has almost no noise.
Vector Amplified(const Vector& v) {
  constexpr double kVerySmallWeight = 0x1p-64;
  const double largest = Measure(v, v.all()).largest;
  if (largest == 0 || largest > kVerySmallWeight) return v;
  const int exponent = -std::ilogb(largest);
  return Vector::Generate(v.size(), [&](int64_t j) { return std::ldexp(v[j], exponent); });
}

Vector WorstOutput(Projector& projector, const Vector& u, const Vector& v) {
  return Halve(v, [&](const Vector& part) { return Signed(projector.Measure(u, part)); });
}

}  // namespace

EntryResult Locate(Projector& projector, const Vector& u, const Vector& v, Rules rules,
                   Random& random) {
  const Site& site = projector.site();
  const Slope dense = projector.SlopeAlong(u);
  const auto verify = [&](const Vector& along, const Vector& part) {
    const Vector weights = Amplified(part);
    return VerifyEntry(site, along, weights,
                       {.rules = rules, .background = BackgroundOf(site, dense, weights)}, random);
  };
  const Vector one_input =
      Halve(u, [&](const Vector& part) { return Signed(projector.Measure(part, v)); });
  EntryResult result = verify(one_input, WorstOutput(projector, one_input, v));
  if (!result.fault && !result.step && v.size() > 1) result = verify(one_input, v);
  if (!result.fault && !result.step && u.size() > 1) result = verify(u, v);
  return result;
}

EntryResult LocateOutput(Projector& projector, const Vector& u, const Vector& v,
                         EntryOptions options, Random& random) {
  return VerifyEntry(projector.site(), u, Amplified(WorstOutput(projector, u, v)), options, random);
}

}  // namespace gradgate::numeric
