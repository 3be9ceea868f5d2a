#include "worker/sampling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "common/status_macros.h"

namespace gradgate::timing {
namespace {

// Far above the cost of reading the clock, and far below a scheduler's time slice: on a busy
// machine most samples are then not interrupted, and the median ignores those that are.
constexpr double kSampleSeconds = 200e-6;
constexpr int kMaxCalls = 256;
// Samples are asked for in blocks of about this long.
constexpr double kBlockSeconds = 5e-3;
constexpr int kMaxBlock = 32;
// Compilers that profile first have finished by the third call.
constexpr int kLeastWarmUps = 3;
constexpr int kWarmUpRepeats = 4;
// Warm-up goes on while each round takes less than this share of the best before it.
constexpr double kStillWarming = 0.9;
// The half-width of a stable median's interval.
constexpr double kPrecision = 0.01;
// Blocks within this factor of the lowest contention count as equally quiet.
constexpr double kQuietTolerance = 1.04;
// On a busy core, a single block may show low contention by chance.
constexpr size_t kLeastBlocks = 4;
// Each budget that ends without a quiet block raises the quiet level by this factor, so that a host
// that is always busy stops using up every budget.
constexpr double kQuietLevelGrowth = 1.02;
// Warm-up may use this share of the budget.
constexpr double kWarmUpShare = 0.25;
// Two sides whose calls per sample are within this factor use the same number.
constexpr int kSimilarCalls = 3;
// A ratio is stable when its interval's half-width is below the threshold divided by the first, or
// the change divided by the second.
constexpr double kThresholdToPrecision = 3;
constexpr double kChangeToPrecision = 8;

struct Counts {
  // This many samples are always taken.
  size_t least;
  // This many are needed to stop before the budget ends.
  size_t early;
  // Sampling on a quiet core stops at this many, even if the estimate is not stable.
  size_t most;
  // The shortest time to sample for. In less, one interruption could affect most samples. Two
  // alternating sides need less, since it affects both.
  double seconds;
};
constexpr Counts kAlone = {5, 10, 400, 0.09};
constexpr Counts kInTurns = {8, 20, 1000, 0.03};

using Sides = std::vector<std::vector<double>>;

int CallsFor(double each) {
  return static_cast<int>(std::clamp<double>(std::round(kSampleSeconds / each), 1, kMaxCalls));
}

// Returns the best time of a call for each side, and leaves in `calls` how many make a sample.
absl::StatusOr<std::vector<double>> WarmUp(const Rule& rule, const Take& take, const Clock& clock,
                                           std::vector<int>& calls) {
  const double deadline = clock() + rule.sides * rule.budget_seconds * kWarmUpShare;
  std::vector<double> best(rule.sides, std::numeric_limits<double>::infinity());
  calls.assign(rule.sides, 1);
  for (int round = 1;; ++round) {
    // An executor that has just been woken is slow for a call or two, so short calls get several.
    const int repeats = round > 1 && std::ranges::max(best) < kBlockSeconds ? kWarmUpRepeats : 1;
    const int count = repeats * rule.sides;
    std::vector<Turn> turns;
    turns.reserve(count);
    for (int i = 0; i < count; ++i) turns.push_back({i % rule.sides, calls[i % rule.sides]});
    ASSIGN_OR_RETURN(const Block taken, take(turns));
    const std::vector<double>& seconds = taken.seconds;
    bool warming = round < kLeastWarmUps;
    for (size_t i = 0; i < turns.size(); ++i) {
      const int side = turns[i].side;
      warming |= seconds[i] < kStillWarming * best[side];
      best[side] = std::min(best[side], seconds[i]);
      if (!rule.single_calls) calls[side] = CallsFor(best[side]);
    }
    if (round == 1 && std::ranges::max(best) < kBlockSeconds) continue;
    if (!warming || clock() > deadline) break;
  }
  // A sample's first call finds the other side's data in the caches. Sides of similar speed
  // must pay that cost equally often.
  const auto [fewest, most] = std::ranges::minmax(calls);
  if (most <= kSimilarCalls * fewest) calls.assign(rule.sides, most);
  return best;
}

bool Stable(const Rule& rule, const Samples& samples) {
  if (rule.sides == 1) {
    const Interval median = MedianInterval(samples.seconds[0], kZ95);
    return (median.high - median.low) / 2 <= kPrecision * median.estimate;
  }
  // A large change needs less precision than one near the threshold.
  const Interval ratio = Ratio(samples, rule.z);
  return std::log(ratio.high / ratio.low) / 2 <=
         std::max(rule.threshold / kThresholdToPrecision,
                  std::abs(std::log(ratio.estimate)) / kChangeToPrecision);
}

// Fills `samples` from the blocks with the least contention, and records the highest
// contention among those.
void KeepQuietest(const std::multimap<double, Sides>& blocks, size_t least, Samples& samples) {
  for (std::vector<double>& side : samples.seconds) side.clear();
  size_t kept = 0;
  for (const auto& [contention, block] : blocks) {
    const bool enough = kept++ >= kLeastBlocks && samples.seconds[0].size() >= least;
    if (enough && contention > kQuietTolerance * blocks.begin()->first) break;
    for (size_t side = 0; side < block.size(); ++side) {
      std::ranges::copy(block[side], std::back_inserter(samples.seconds[side]));
    }
    samples.contention = contention;
  }
}

}  // namespace

absl::StatusOr<Samples> Collect(const Rule& rule, const Take& take, const Clock& clock) {
  const double start = clock();
  Samples samples{.seconds = Sides(rule.sides)};
  ASSIGN_OR_RETURN(const std::vector<double> each, WarmUp(rule, take, clock, samples.calls));
  double round_seconds = 0;
  for (int side = 0; side < rule.sides; ++side) round_seconds += each[side] * samples.calls[side];
  const int block =
      static_cast<int>(std::clamp<double>(kBlockSeconds / round_seconds, 1, kMaxBlock));
  const Counts counts = rule.sides == 1 ? kAlone : kInTurns;

  std::multimap<double, Sides> blocks;
  // The sides alternate, so each always follows the other, and they take turns to start a block.
  for (int leader = 0;; leader = (leader + 1) % rule.sides) {
    std::vector<Turn> turns;
    for (int i = 0; i < block * rule.sides; ++i) {
      const int side = (leader + i) % rule.sides;
      turns.push_back({side, samples.calls[side]});
    }
    ASSIGN_OR_RETURN(const Block taken, take(turns));
    Sides& sides = blocks.emplace(taken.contention, rule.sides)->second;
    for (size_t i = 0; i < turns.size(); ++i) sides[turns[i].side].push_back(taken.seconds[i]);

    KeepQuietest(blocks, counts.least, samples);
    const size_t kept = samples.seconds[0].size();
    samples.elapsed = clock() - start;
    if (kept < counts.least) continue;
    samples.stable = Stable(rule, samples);
    const double least = blocks.begin()->first;
    const double quiet = rule.quiet > 0 ? std::min(least, rule.quiet) : least;
    const bool undisturbed = samples.contention <= kQuietTolerance * quiet;
    const bool precise =
        samples.stable && kept >= counts.early && samples.elapsed >= counts.seconds;
    if ((undisturbed && (precise || kept >= counts.most)) ||
        samples.elapsed >= rule.sides * rule.budget_seconds) {
      samples.quiet = std::min(least, kQuietLevelGrowth * quiet);
      return samples;
    }
  }
}

Interval Ratio(const Samples& samples, double z) {
  std::vector<double> ratios(samples.seconds[0].size());
  std::ranges::transform(samples.seconds[0], samples.seconds[1], ratios.begin(), std::divides());
  return MedianInterval(std::move(ratios), z);
}

void Summarise(const Samples& samples, int side, v1::Timing& timing) {
  const std::vector<double>& seconds = samples.seconds[side];
  const Interval median = MedianInterval(seconds, kZ95);
  timing.set_median_seconds(median.estimate);
  timing.set_low_seconds(median.low);
  timing.set_high_seconds(median.high);
  timing.set_spread_seconds(Quantile(seconds, 0.75) - Quantile(seconds, 0.25));
  timing.mutable_sample_seconds()->Assign(seconds.begin(), seconds.end());
  timing.set_calls_per_sample(samples.calls[side]);
  timing.set_measuring_seconds(samples.elapsed);
  timing.set_stable(samples.stable);
  timing.set_contention(samples.contention);
}

}  // namespace gradgate::timing
