#include "engine/numeric/derivative.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "engine/numeric/exhaustive.h"
#include "engine/numeric/pattern.h"
#include "engine/numeric/special_points.h"
#include "engine/numeric/survey.h"

namespace gradgate::numeric {
namespace {

using Steps = Survey::Steps;

// At this resolution an entry could be missing altogether and go unseen.
constexpr double kMeaningless = 1;
// Coarser than this, it is worth a claim for each group of outputs.
constexpr double kWorthGrouping = 1e-2;
constexpr int64_t kMaxGroups = 256;
constexpr int64_t kGroupingBudget = int64_t{1} << 25;  // Groups times elements.
constexpr int kMaxNarrowings = 3;

// What a smooth float64 function of this size reaches in one pass, with some room.
double Goal(const Site& site) {
  const auto size = static_cast<double>(std::max(site.x.size(), site.y.size()));
  return std::max(1e-6, 1e-7 * std::sqrt(size));
}

bool FarFromUnitScale(const Site& site) {
  return std::ranges::any_of(site.inputs(), [&](const Block& block) {
    return std::abs(std::log2(ScaleOf(site.x, block))) > 6;
  });
}

std::optional<Fault> Refine(const Site& site, Survey& survey) {
  const double goal = Goal(site);
  // Tensors with small gradients get passes of their own, where no other's curvature limits the
  // step.
  int coarse = static_cast<int>(site.inputs().size());
  for (int round = 0; round < kMaxNarrowings; ++round) {
    const int before = std::exchange(coarse, survey.CountCoarserThan(goal));
    if (coarse == 0 || coarse == before) break;
    if (auto fault = survey.Pass(Steps::kTypical, goal)) return fault;
  }
  if (survey.Resolution() > goal && FarFromUnitScale(site)) {
    if (auto fault = survey.Pass(Steps::kUnit, goal)) return fault;
  }
  if (survey.Resolution() > kWorthGrouping) {
    const int64_t groups =
        std::min({survey.Resolution() > 10 * kWorthGrouping ? kMaxGroups : 16, site.y.size(),
                  kGroupingBudget / (site.x.size() + site.y.size())});
    if (groups > 1 && !survey.special()) {
      if (auto fault = survey.Pass(Steps::kTypical, kWorthGrouping, static_cast<int>(groups)))
        return fault;
    }
  }
  if (survey.Resolution() > kWorthGrouping) return survey.Pass(Steps::kRelative, goal);
  return std::nullopt;
}

Judgement JudgeAt(const Site& site, const DerivativeOptions& options, Random& random,
                  bool& special) {
  Survey survey(site, options.rules, random);
  std::optional<Fault> fault = survey.Pass(Steps::kTypical, 0);
  if (!fault && options.wide) fault = survey.Pass(Steps::kRelative, 0);
  if (!fault && survey.special() && site.reverse() && !options.rules.hasty)
    fault = JudgeKinks(site, options.rules, random);
  if (!fault && options.persist) fault = Refine(site, survey);
  if (!fault && options.exhaustive) fault = CompareEveryEntry(site, options.rules, random);
  special = survey.special();
  if (!fault) return {.resolution = survey.Resolution(), .error = survey.error()};

  const double size = std::max(std::abs(fault->claimed), std::abs(fault->measured));
  const double error =
      std::isfinite(fault->claimed) ? std::abs(fault->claimed - fault->measured) / size : 1;
  if (options.explain && fault->pattern.empty() && std::isfinite(fault->claimed) && !special) {
    fault->pattern = DescribePattern(site, *fault, random);
  }
  return {.fault = std::move(fault), .error = error};
}

// A point off the site's kinks. `upwards` suits functions that are defined on one side only.
Site Nearby(const Site& site, bool upwards, Random& random) {
  const Vector u = site.DrawDirection(random);
  for (const Block& block : site.inputs()) {
    for (int64_t i = block.begin; i < block.end; ++i) {
      if (upwards || site.x[i] <= block.low) u[i] = std::abs(u[i]);
      if (site.x[i] >= block.high) u[i] = -std::abs(u[i]);
    }
  }
  const double distance = std::max(0x1p-7, 8 * FirstStep(site));
  return {site.function, site.direction, Shifted(site.inputs(), site.x, u, distance),
          site.function->Evaluate(site.x, u, distance)};
}

bool NothingFinite(const Site& site) {
  return std::ranges::none_of(site.y, [](double value) { return std::isfinite(value); });
}

}  // namespace

Judgement JudgeDerivative(const Site& site, const DerivativeOptions& options, Random& random) {
  if (NothingFinite(site)) {
    return {.doubt = "no output is finite at these values; give the inputs bounds"};
  }
  bool special = false;
  Judgement judgement = JudgeAt(site, options, random, special);
  for (const bool upwards : {false, true}) {
    const double enough = upwards ? kWorthGrouping : 10 * Goal(site);
    if (judgement.fault || !options.persist || !special || judgement.resolution <= enough) break;
    const Site nearby = Nearby(site, upwards, random);
    if (NothingFinite(nearby)) continue;
    bool also_special = false;
    Judgement there = JudgeAt(nearby, {.rules = {Kinks::kExcused}, .explain = options.explain},
                              random, also_special);
    if (there.fault || there.resolution < judgement.resolution) judgement = std::move(there);
  }
  if (!judgement.fault && !(judgement.resolution < kMeaningless)) {
    judgement.doubt =
        std::isfinite(judgement.resolution)
            ? absl::StrFormat(
                  "the function is too noisy or too rough here: an entry could be off by %.2g "
                  "times the typical one unseen",
                  judgement.resolution)
            : "the function or its derivative is not finite around these values; give the inputs "
              "bounds";
    judgement.resolution = 0;
  }
  return judgement;
}

}  // namespace gradgate::numeric
