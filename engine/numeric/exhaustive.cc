#include "engine/numeric/exhaustive.h"

#include <algorithm>

#include "engine/numeric/slope.h"

namespace gradgate::numeric {
namespace {

constexpr int64_t kBandEntries = int64_t{1} << 23;
constexpr int64_t kMinBandColumns = 16;
// In each band, the entries furthest outside their bars are tried.
constexpr size_t kTrials = 16;

struct Suspect {
  double excess;
  int64_t input;
  int64_t output;
};

std::vector<Suspect> SuspectsIn(const Site& site, const Vector& u, Range band, double step) {
  std::vector<Slope> columns;
  for (int64_t i = band.begin; i < band.end; ++i)
    columns.push_back(SlopeAt(site, u.Only({i, i + 1}), step));
  std::vector<Suspect> suspects;
  const auto compare = [&](int64_t i, int64_t j, double claimed) {
    const Slope& column = columns[i - band.begin];
    const double excess = std::abs(claimed - column.value[j]) - 4 * column.bar[j];
    if (!(excess > 0.5 * kFloat32Epsilon * std::abs(claimed))) return;
    suspects.insert(std::ranges::upper_bound(suspects, excess, std::greater(), &Suspect::excess),
                    {excess, i, j});
    if (suspects.size() > kTrials) suspects.pop_back();
  };
  const Vector ones(site.y.size(), 1);
  for (int64_t j = 0; site.reverse() && j < ones.size(); ++j) {
    const Vector row = site.function->Vjp(site.x, ones.Only({j, j + 1}));
    for (int64_t i = band.begin; i < band.end; ++i) compare(i, j, row[i] * u[i]);
  }
  for (int64_t i = band.begin; !site.reverse() && i < band.end; ++i) {
    const Vector column = site.function->Jvp(site.x, u.Only({i, i + 1}));
    for (int64_t j = 0; j < ones.size(); ++j) compare(i, j, column[j]);
  }
  return suspects;
}

}  // namespace

std::optional<Fault> CompareEveryEntry(const Site& site, Rules rules, Random& random) {
  const Vector u = site.DrawDirection(random);
  const Slope dense = AdaptiveSlope(site, u);
  const int64_t width = std::max(kMinBandColumns, kBandEntries / site.y.size());
  for (int64_t first = 0; first < u.size(); first += width) {
    for (const Suspect& suspect :
         SuspectsIn(site, u, {first, std::min(first + width, u.size())}, dense.step)) {
      const Vector v = Vector(site.y.size(), 1).Only({suspect.output, suspect.output + 1});
      Ruling ruling = Try(site, u.Only({suspect.input, suspect.input + 1}), v,
                          {.rules = rules, .background = BackgroundOf(site, dense, v)}, random);
      if (ruling.fault) return std::move(ruling.fault);
    }
  }
  return std::nullopt;
}

}  // namespace gradgate::numeric
