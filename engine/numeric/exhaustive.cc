#include "engine/numeric/exhaustive.h"

#include <algorithm>

#include "engine/numeric/slope.h"

namespace gradgate::numeric {
namespace {

// Each entry holds a slope and an error bar, so this is 128 MiB.
constexpr int64_t kBandEntries = int64_t{1} << 23;
constexpr int64_t kMinBandColumns = 16;
// In each band, the entries furthest outside their error bars are verified.
constexpr size_t kMaxCandidates = 16;
// VerifyEntry accepts a relative error below this, so such an entry is no candidate.
constexpr double kFloat32Roundoff = 0.5 * kFloat32Epsilon;

struct Candidate {
  double excess;
  int64_t input;
  int64_t output;
};

std::vector<Candidate> CandidatesIn(const Site& site, const Vector& u, Range band, double step) {
  std::vector<Slope> columns;
  for (int64_t i = band.begin; i < band.end; ++i)
    columns.push_back(SlopeAt(site, u.Only({i, i + 1}), step));
  std::vector<Candidate> candidates;
  const auto compare = [&](int64_t i, int64_t j, double analytic) {
    const Slope& column = columns[i - band.begin];
    const double excess =
        std::abs(analytic - column.value[j]) - Estimate::kErrorsPerBar * column.bar[j];
    if (!(excess > kFloat32Roundoff * std::abs(analytic))) return;
    candidates.insert(
        std::ranges::upper_bound(candidates, excess, std::greater(), &Candidate::excess),
        {excess, i, j});
    if (candidates.size() > kMaxCandidates) candidates.pop_back();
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
  return candidates;
}

}  // namespace

std::optional<Fault> CompareEveryEntry(const Site& site, Rules rules, Random& random) {
  const Vector u = site.DrawDirection(random);
  const Slope dense = AdaptiveSlope(site, u);
  const int64_t width = std::max(kMinBandColumns, kBandEntries / site.y.size());
  for (int64_t first = 0; first < u.size(); first += width) {
    for (const Candidate& candidate :
         CandidatesIn(site, u, {first, std::min(first + width, u.size())}, dense.step)) {
      const Vector v = Vector(site.y.size(), 1).Only({candidate.output, candidate.output + 1});
      EntryResult result =
          VerifyEntry(site, u.Only({candidate.input, candidate.input + 1}), v,
                      {.rules = rules, .background = BackgroundOf(site, dense, v)}, random);
      if (result.fault) return std::move(result.fault);
    }
  }
  return std::nullopt;
}

}  // namespace gradgate::numeric
