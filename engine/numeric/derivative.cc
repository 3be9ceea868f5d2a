#include "engine/numeric/derivative.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "engine/numeric/exhaustive.h"
#include "engine/numeric/pattern.h"
#include "engine/numeric/projection.h"
#include "engine/numeric/resolution.h"
#include "engine/numeric/special_points.h"

namespace gradgate::numeric {
namespace {

using Steps = ProjectionTest::Steps;

// If the resolution is coarser than this, the outputs are projected in groups. Each group costs one
// call of the derivative, so many groups are used only if the resolution is ten times coarser
// still.
constexpr double kWorthGrouping = 1e-2;
constexpr double kWorthManyGroups = 10 * kWorthGrouping;
constexpr int64_t kFewGroups = 16;
constexpr int64_t kManyGroups = 256;
constexpr int64_t kGroupingBudget = int64_t{1} << 25;  // Groups times elements.
// The most passes over only those tensors whose resolution is still too coarse.
constexpr int kMaxNarrowings = 3;
// The resolution to aim for. Noise grows as the square root of the number of elements.
constexpr double kFinestGoal = 1e-6;
constexpr double kGoalPerRootOfSize = 1e-7;
// A point on a kink is also checked nearby, unless it is within this factor of the goal.
constexpr double kGoalMargin = 10;
// Inputs that are more than this many powers of two away from 1 also get steps of unit size.
constexpr double kUnitScaleOctaves = 6;
// The nearby point is far enough away that its finite differences do not cross the kink again.
constexpr double kLeastNearbyDistance = 0x1p-7;
constexpr double kNearbyDistanceInSteps = 8;
// For a function so noisy that it needs the longest steps.
constexpr double kFarthestDistance = 0.25;

// What a smooth float64 function of this size reaches in one pass, with a margin.
double Goal(const Site& site) {
  const auto size = static_cast<double>(std::max(site.x.size(), site.y.size()));
  return std::max(kFinestGoal, kGoalPerRootOfSize * std::sqrt(size));
}

bool FarFromUnitScale(const Site& site) {
  return std::ranges::any_of(site.inputs(), [&](const Block& block) {
    return std::abs(std::log2(ScaleOf(site.x, block))) > kUnitScaleOctaves;
  });
}

std::optional<Fault> Refine(const Site& site, ProjectionTest& test) {
  const double goal = Goal(site);
  // Tensors with small gradients get passes of their own, in which the curvature of other tensors
  // does not limit the step.
  int coarse = static_cast<int>(site.inputs().size());
  for (int round = 0; round < kMaxNarrowings; ++round) {
    const int before = std::exchange(coarse, test.CountCoarserThan(goal));
    if (coarse == 0 || coarse == before) break;
    if (auto fault = test.Pass(Steps::kTypical, goal)) return fault;
  }
  if (test.Resolution() > goal && FarFromUnitScale(site)) {
    if (auto fault = test.Pass(Steps::kUnit, goal)) return fault;
  }
  if (test.Resolution() > kWorthGrouping) {
    const int64_t groups =
        std::min({test.Resolution() > kWorthManyGroups ? kManyGroups : kFewGroups, site.y.size(),
                  kGroupingBudget / (site.x.size() + site.y.size())});
    if (groups > 1 && !test.special()) {
      if (auto fault = test.Pass(Steps::kTypical, kWorthGrouping, static_cast<int>(groups)))
        return fault;
    }
  }
  if (test.Resolution() > kWorthGrouping) return test.Pass(Steps::kRelative, goal);
  return std::nullopt;
}

DerivativeResult VerifyAt(const Site& site, const DerivativeOptions& options, Random& random,
                          bool& special) {
  ProjectionTest test(site, options.rules, random);
  std::optional<Fault> fault = test.Pass(Steps::kTypical, 0);
  if (!fault && options.wide) fault = test.Pass(Steps::kRelative, 0);
  if (!fault && test.special() && site.reverse() && !options.rules.skip_negligible_gaps)
    fault = VerifyKinks(site, options.rules, random);
  if (!fault && options.refine) fault = Refine(site, test);
  if (!fault && options.exhaustive) fault = CompareEveryEntry(site, options.rules, random);
  special = test.special();
  if (!fault)
    return {
        .resolution = test.Resolution(), .error = test.error(), .not_finite = test.not_finite()};

  const double size = std::max(std::abs(fault->analytic), std::abs(fault->measured));
  const double error =
      std::isfinite(fault->analytic) ? std::abs(fault->analytic - fault->measured) / size : 1;
  if (options.explain && fault->pattern.empty() && std::isfinite(fault->analytic) && !special) {
    fault->pattern = DescribePattern(site, *fault, random);
  }
  return {.fault = std::move(fault), .error = error};
}

// A point close to the site, but not on its kinks. `upwards` suits functions that are defined on
// one side only.
Site Nearby(const Site& site, bool upwards, double distance, Random& random) {
  const Vector u = site.DrawDirection(random);
  for (const Block& block : site.inputs()) {
    for (int64_t i = block.begin; i < block.end; ++i) {
      if (upwards || site.x[i] <= block.low) u[i] = std::abs(u[i]);
      if (site.x[i] >= block.high) u[i] = -std::abs(u[i]);
    }
  }
  return {site.function, site.direction, Shifted(site.inputs(), site.x, u, distance),
          site.function->Evaluate(site.x, u, distance)};
}

bool NothingFinite(const Site& site) {
  return std::ranges::none_of(site.y, [](double value) { return std::isfinite(value); });
}

}  // namespace

DerivativeResult VerifyDerivative(const Site& site, const DerivativeOptions& options,
                                  Random& random) {
  if (NothingFinite(site)) {
    return {.inconclusive = "no output is finite at these values; give the inputs bounds"};
  }
  const double bound =
      options.higher_order ? 1 : ResolutionBound(site.epsilon(), options.rules.accuracy);
  bool special = false;
  DerivativeResult result = VerifyAt(site, options, random, special);
  const double near = std::max(kLeastNearbyDistance, kNearbyDistanceInSteps * FirstStep(site));
  for (const auto& [upwards, distance, enough] :
       {std::tuple(false, near, kGoalMargin * Goal(site)), std::tuple(true, near, kWorthGrouping),
        std::tuple(false, kFarthestDistance, bound)}) {
    if (result.fault || !options.refine || !special || result.resolution <= enough) break;
    const Site nearby = Nearby(site, upwards, distance, random);
    if (NothingFinite(nearby)) continue;
    bool also_special = false;
    DerivativeResult there = VerifyAt(nearby,
                                      {.rules = {.kinks = Kinks::kSkipped,
                                                 .negligible = options.rules.negligible,
                                                 .accuracy = options.rules.accuracy},
                                       .explain = options.explain},
                                      random, also_special);
    if (there.fault || there.resolution < result.resolution) result = std::move(there);
  }
  if (!result.fault && !(result.resolution < bound)) {
    result.inconclusive =
        std::isfinite(result.resolution)
            ? absl::StrFormat(
                  "the function is too noisy or too rough here: an entry could be off by %.2g "
                  "times the typical one unseen, and a pass needs %.2g. Give the Call a reference, "
                  "or let it take float64; or give it smaller inputs, away from its jumps",
                  result.resolution, bound)
            : "the function or its derivative is not finite around these values; give the inputs "
              "bounds";
    result.resolution = 0;
  }
  return result;
}

}  // namespace gradgate::numeric
