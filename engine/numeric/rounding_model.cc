#include "engine/numeric/rounding_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace gradgate::numeric {
namespace {

// The factors of the formula in the header.
constexpr double kOwnRoundings = 4;
constexpr double kMeanChanges = 8;
constexpr double kLargestChanges = 2;
constexpr double kDeviations = 6;
// A formula that magnifies rounding more than this, beyond what the problem itself does, is
// unstable.
constexpr double kMostInstability = 16;
// In 16 bits, a sum of more terms than this must be kept in float32.
constexpr int64_t kLongestNarrowSum = 32;
// A few terms of a result may each be flushed to zero.
constexpr double kFlushedTerms = 4;
// float32's slack is the square root of the longest sum over kSumPerSlack, and at least this.
constexpr double kLeastFloat32Slack = 4;
constexpr double kSumPerSlack = 4;

// Draws of δ at the first stage and at the last, and draws of second differences.
constexpr int kFirstDraws = 2;
constexpr int kAllDraws = 24;
constexpr int kNoiseDraws = 5;
constexpr int kOperatorDraws = 6;
// Two calls may differ by this much, or by a few roundings. It is far above what another order of
// summing does in float32, and far below the effect of a data race.
constexpr double kRepeatSpread = 0x1p-14;
constexpr int kLastStage = 4;
// Relative changes that are large enough to round differently in each type, and so small that
// curvature does not matter. A change is also at least a few roundings of the truth's type.
constexpr double kFloat32Probe = 0x1p-22;
constexpr double kFloat64Probe = 0x1p-30;
constexpr double kProbeInEpsilons = 4;
// An element jumps if a draw moves it by this many mean changes plus this many roundings.
constexpr double kJumpSize = 16;
// Elements that are outside are taken to have crossed a kink if a draw makes this many times more
// elements jump.
constexpr double kJumpsPerCrossing = 4;
// One element in this many may be beyond the bound, if a draw moves some element as far.
constexpr int64_t kElementsPerTipped = 32;
// A tensor below this fraction of its terms is only float64's rounding error.
constexpr double kTrulyZero = 1024 * kFloat64Epsilon;

bool Within(const Block& block, Range range) {
  return block.size() > 0 && range.contains(block.begin);
}

// Raises each element of `noise` to its rounding error, as second differences show it.
void MeasureNoise(const RoundingModel::Sampler& sampler, double size, const Vector& noise,
                  Random& random) {
  const Vector centre = sampler(0, 0);
  for (int draw = 0; draw < kNoiseDraws; ++draw) {
    const uint64_t seed = random.Next();
    const Vector ahead = sampler(seed, size), behind = sampler(seed, -size);
    for (int64_t k = 0; k < noise.size(); ++k) {
      const double second = std::abs(ahead[k] + behind[k] - 2 * centre[k]);
      if (std::isfinite(second)) noise[k] = std::max(noise[k], second);
    }
  }
}

}  // namespace

RoundingModel::RoundingModel(Blocks blocks, Vector truth, Sampler sampler, Options options,
                             uint64_t seed)
    : blocks_(std::move(blocks)),
      truth_(std::move(truth)),
      sampler_(std::move(sampler)),
      options_(std::move(options)),
      random_(seed),
      // float64 is held to float32's rounding, which allows a constant written for float32.
      roundoff_(std::max(options_.epsilon, kFloat32Epsilon) / 2),
      // The 16-bit types are summed in float32, but float32 rounds at every term of a sum.
      slack_(options_.epsilon == kFloat32Epsilon
                 ? std::max(kLeastFloat32Slack,
                            std::sqrt(static_cast<double>(options_.longest_sum)) / kSumPerSlack)
                 : 1),
      spreads_(blocks_.size()) {
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (options_.accuracy > 0) spreads_[b].typical = Measure(truth_, blocks_[b]).rms;
    if (options_.repeat) {
      spreads_[b].cancellation =
          std::max(kRepeatSpread, kOwnRoundings * options_.epsilon) * options_.terms[b];
      stage_ = kLastStage;
    }
    if (b < options_.narrow_sums.size() && options_.narrow_sums[b] &&
        options_.epsilon > kFloat32Epsilon) {
      const double terms = static_cast<double>(options_.longest_sum) /
                           static_cast<double>(std::max<int64_t>(blocks_[b].size(), 1));
      // A sum of n terms is off by about 2·sqrt(n) roundings, of which the other terms allow some.
      spreads_[b].summing = roundoff_ * std::max(0.0, 2 * std::sqrt(terms) - kMeanChanges) *
                            Measure(truth_, blocks_[b]).largest;
    }
  }
  if (options_.truth_epsilon > kFloat32Epsilon) slack_ *= 2;
}

std::optional<Deviation> RoundingModel::Compare(const Vector& actual, Range range) {
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (!Within(blocks_[b], range)) continue;
    while (const std::optional<Deviation> deviation = Worst(actual, b)) {
      if (stage_ == kLastStage) return deviation;
      ++stage_;
      if (stage_ == 1) Draw(kFirstDraws);
      if (stage_ == 2) MeasureCancellation();
      if (stage_ == 3) MeasureOperators();
      if (stage_ == 4) Draw(kAllDraws);
    }
  }
  return std::nullopt;
}

void RoundingModel::Draw(int draws) {
  if (draws_ == 0) envelope_ = Vector(truth_.size(), 0);
  for (; draws_ < draws; ++draws_) {
    const Vector change = sampler_(random_.Next(), 2 * roundoff_);
    const double share = 1.0 / (draws_ + 1);
    for (size_t b = 0; b < blocks_.size(); ++b) {
      const Block& block = blocks_[b];
      Spread& spread = spreads_[b];
      double sum = 0;
      for (int64_t k = block.begin; k < block.end; ++k) {
        change[k] = std::abs(change[k] - truth_[k]);
        // A value that rounding can take out of the function's domain could be anything.
        envelope_[k] = std::isfinite(change[k]) ? std::max(envelope_[k], change[k]) : kInfinity;
        if (!std::isfinite(change[k])) change[k] = 0;
        sum += change[k];
        spread.largest = std::max(spread.largest, change[k]);
      }
      const double mean = sum / static_cast<double>(std::max<int64_t>(block.size(), 1));
      double jumps = 0;
      for (int64_t k = block.begin; k < block.end; ++k) {
        jumps += change[k] > kJumpSize * mean + kJumpSize * roundoff_ * std::abs(truth_[k]) ? 1 : 0;
      }
      spread.mean += (mean - spread.mean) * share;
      spread.jumps += (jumps - spread.jumps) * share;
    }
  }
}

// Terms that cancel leave an error that no change of the inputs shows. The truth's own rounding
// error shows it, once scaled up to the narrower type. That error also grows with the length of a
// sum, so it is capped: otherwise a long sum that is wrongly done in 16 bits would pass.
void RoundingModel::MeasureCancellation() {
  // The measured noise is multiplied by a margin, and capped at a number of roundings of the terms.
  constexpr double kFloat64Margin = 8, kNarrowMargin = 2;
  constexpr double kFloat64Cap = 256, kNarrowCap = 8;
  // Sums up to this long add no noise that matters.
  constexpr double kShortSum = 32;
  // An element with this many times the median noise has cancellation of its own.
  constexpr double kOutlier = 8;
  // What is allowed, as a fraction of the terms, where no noise can be measured.
  constexpr double kLeastErrorOfZero = 0x1p-12;
  constexpr double kReorderingInEpsilons = 8;
  constexpr double kLeastTermsOfZero = 2;
  const bool float64 = options_.epsilon == kFloat64Epsilon;
  const double size =
      std::max(kProbeInEpsilons * options_.truth_epsilon, float64 ? kFloat32Probe : kFloat64Probe);
  const Vector noise(truth_.size(), 0);
  MeasureNoise(sampler_, size, noise, random_);
  if (options_.own && float64) MeasureNoise(options_.own, size, noise, random_);
  const double gain =
      float64 ? kFloat64Margin : kNarrowMargin * options_.epsilon / options_.truth_epsilon;
  const double growth =
      std::sqrt(std::max(1.0, static_cast<double>(options_.longest_sum) / kShortSum));
  for (size_t b = 0; b < blocks_.size(); ++b) {
    const double measured = gain * Measure(noise, blocks_[b]).rms;
    // A long sum's error is much the same in every element. One that stands far out is
    // cancellation.
    const double usual = TypicalSize(noise, blocks_[b]);
    for (int64_t k = blocks_[b].begin; options_.lenient && k < blocks_[b].end; ++k) {
      if (noise[k] > kOutlier * usual) envelope_[k] = std::max(envelope_[k], gain * noise[k] / 2);
    }
    const double cap =
        std::max((float64 ? kFloat64Cap : kNarrowCap) * roundoff_ * options_.terms[b],
                 options_.lenient ? measured / growth : 0);
    // Terms that cancel exactly in the truth, or have saturated there, show no noise at all.
    double unseen = options_.saturated ? options_.epsilon : 0;
    const bool zero = !float64 && TrulyZero(b);
    if (zero) unseen = std::max(options_.epsilon, kLeastErrorOfZero);
    // A truth of the same type does not show the error of another order of summing.
    if (options_.truth_epsilon == options_.epsilon)
      unseen = kReorderingInEpsilons * options_.epsilon;
    if (options_.higher_order) unseen = std::max(unseen, std::sqrt(options_.epsilon));
    // A zero does not show whether it is a mean of small terms or a sum of large ones.
    const double terms = zero ? std::max(options_.terms[b], kLeastTermsOfZero) : options_.terms[b];
    spreads_[b].cancellation = std::min(measured, cap) + unseen * terms;
  }
}

void RoundingModel::MeasureOperators() {
  if (!options_.rounded) return;
  const int64_t longest_chain =
      options_.epsilon > kFloat32Epsilon ? kLongestNarrowSum : std::numeric_limits<int64_t>::max();
  const Vector variance(truth_.size(), 0);
  for (int draw = 0; draw < kOperatorDraws; ++draw) {
    const Vector change = options_.rounded(random_.Next(), roundoff_, longest_chain);
    for (int64_t k = 0; k < change.size(); ++k) {
      if (std::isfinite(change[k])) variance[k] += change[k] * change[k] / kOperatorDraws;
    }
  }
  for (size_t b = 0; b < blocks_.size(); ++b) {
    const Block& block = blocks_[b];
    spreads_[b].zero = TrulyZero(b);
    spreads_[b].operators =
        std::accumulate(variance.begin() + block.begin, variance.begin() + block.end, 0.0) /
        static_cast<double>(std::max<int64_t>(block.size(), 1));
  }
  variance_ = variance;
}

double RoundingModel::Allowance(size_t block, int64_t position) const {
  const Spread& spread = spreads_[block];
  const Format& format = blocks_[block].format;
  const double rounding =
      kOwnRoundings * std::max(roundoff_, format.epsilon / 2) * std::abs(truth_[position]);
  const double envelope = draws_ > 0 ? envelope_[position] : 0;
  // A few draws know one element's spread poorly, so its tensor's is added.
  const double sigma =
      variance_.size() == 0 ? 0 : std::sqrt(variance_[position] + spread.operators);
  // No formula is stable relative to a tensor that is truly zero.
  const double operators =
      spread.zero ? sigma : std::min(sigma, kMostInstability * (rounding + spread.mean + envelope));
  const double claimed =
      options_.accuracy * (std::abs(truth_[position]) + spread.typical) + options_.negligible;
  return slack_ * (rounding + kMeanChanges * spread.mean + kLargestChanges * envelope +
                   spread.cancellation) +
         spread.summing + kDeviations * operators + claimed + kFlushedTerms * format.tiny;
}

bool RoundingModel::Outside(const Vector& actual, size_t block, int64_t position) const {
  const double allowance = Allowance(block, position);
  return !(std::abs(actual[position] - truth_[position]) <= allowance) &&
         std::abs(truth_[position]) + allowance < blocks_[block].format.huge;
}

std::vector<Region> RoundingModel::WrongRegions(const Vector& actual, size_t block) const {
  constexpr int kMaxRegionTests = 256;
  return FindRegions(blocks_[block], kMaxRegionTests, [&](const Region& region) {
    for (const Range range : RangesOf(blocks_[block], region)) {
      for (int64_t k = range.begin; k < range.end; ++k) {
        if (Outside(actual, block, k)) return true;
      }
    }
    return false;
  });
}

std::optional<Deviation> RoundingModel::Worst(const Vector& actual, size_t block) const {
  Deviation worst;
  double worst_excess = 0, largest_error = 0;
  for (int64_t k = blocks_[block].begin; k < blocks_[block].end; ++k) {
    if (!Outside(actual, block, k)) continue;
    const double allowance = Allowance(block, k);
    const double error = std::abs(actual[k] - truth_[k]);
    const double excess = std::isfinite(error) ? error / allowance : kInfinity;
    largest_error = std::max(largest_error, std::isfinite(error) ? error : kInfinity);
    if (excess > worst_excess) worst = {k, actual[k], truth_[k], allowance, worst.count};
    worst_excess = std::max(worst_excess, excess);
    ++worst.count;
  }
  // Rounding can move an element across a kink that none of the draws moved it across. So a few
  // elements may be outside, if the draws moved many others as far.
  const Spread& spread = spreads_[block];
  const bool crossed_kinks = stage_ == kLastStage &&
                             static_cast<double>(worst.count) <= spread.jumps / kJumpsPerCrossing &&
                             largest_error <= 2 * spread.largest;
  if (worst.count == 0 || crossed_kinks) return std::nullopt;
  return worst;
}

bool RoundingModel::TrulyZero(size_t block) const {
  return Measure(truth_, blocks_[block]).largest <= kTrulyZero * options_.terms[block];
}

double RoundingModel::Typical(size_t block) const {
  return TrulyZero(block) ? options_.terms[block] : Measure(truth_, blocks_[block]).rms;
}

double RoundingModel::Error(const Vector& actual, Range range) const {
  double worst = 0;
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (!Within(blocks_[b], range)) continue;
    double largest = 0;
    for (int64_t k = blocks_[b].begin; k < blocks_[b].end; ++k) {
      const double error = std::abs(actual[k] - truth_[k]);
      if (std::isfinite(error)) largest = std::max(largest, error);
    }
    worst = std::max(worst, largest / Typical(b));
  }
  return worst;
}

std::optional<Deviation> RoundingModel::BeyondBound(const Vector& actual, Range range,
                                                    double bound) const {
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (!Within(blocks_[b], range)) continue;
    const double typical = Typical(b);
    const double unmeasurable = slack_ * spreads_[b].cancellation + options_.negligible +
                                kFlushedTerms * blocks_[b].format.tiny;
    int64_t tipped = 0;
    for (int64_t k = blocks_[b].begin; k < blocks_[b].end; ++k) {
      const double limit = bound * (std::abs(truth_[k]) + typical) + unmeasurable;
      const double error = std::abs(actual[k] - truth_[k]);
      if (!std::isfinite(actual[k]) || !(error > limit)) continue;
      const bool at_kink = draws_ > 0 && error <= kLargestChanges * spreads_[b].largest;
      if (!at_kink || ++tipped * kElementsPerTipped > blocks_[b].size())
        return Deviation{k, actual[k], truth_[k], limit, 1};
    }
  }
  return std::nullopt;
}

double RoundingModel::Resolution(Range range) {
  Draw(kFirstDraws);
  stage_ = std::max(stage_, 1);
  double worst = 0;
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (!Within(blocks_[b], range)) continue;
    const double typical = Typical(b);
    for (int64_t k = blocks_[b].begin; k < blocks_[b].end; ++k) {
      const double relative = Allowance(b, k) / (std::abs(truth_[k]) + typical);
      if (std::isfinite(relative)) worst = std::max(worst, relative);
    }
  }
  // The terms not yet measured would add about as much again.
  return stage_ == kLastStage ? worst : 2 * worst;
}

}  // namespace gradgate::numeric
