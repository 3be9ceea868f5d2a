#include "worker/numeric/yardstick.h"

#include <algorithm>
#include <cmath>

namespace gradgate::numeric {
namespace {

constexpr int kFirstDraws = 2;
constexpr int kAllDraws = 24;
constexpr int kLastStage = 3;
// Changes large enough to round anew in each type, and too small for curvature to matter beside it.
constexpr double kFloat32Probe = 0x1p-22;
constexpr double kFloat64Probe = 0x1p-30;

bool Within(const Block& block, Range range) {
  return block.size() > 0 && range.contains(block.begin);
}

// The root mean square rounding error of each block, from second differences.
std::vector<double> NoiseOf(const Yardstick::Sampler& sampler, const Blocks& blocks, double size,
                            Random& random) {
  std::vector<double> noise(blocks.size());
  const Vector centre = sampler(0, 0);
  for (int draw = 0; draw < 4; ++draw) {
    const uint64_t seed = random.Next();
    const Vector ahead = sampler(seed, size), behind = sampler(seed, -size);
    const Vector second = Vector::Generate(
        centre.size(), [&](int64_t k) { return ahead[k] + behind[k] - 2 * centre[k]; });
    for (size_t b = 0; b < blocks.size(); ++b)
      noise[b] = std::max(noise[b], Measure(second, blocks[b]).rms);
  }
  return noise;
}

}  // namespace

Yardstick::Yardstick(Blocks blocks, Vector truth, Sampler sampler, Options options, uint64_t seed)
    : blocks_(std::move(blocks)),
      truth_(std::move(truth)),
      sampler_(std::move(sampler)),
      options_(std::move(options)),
      random_(seed),
      // float64 is held to float32's rounding, which forgives a constant written for float32.
      roundoff_(std::max(options_.epsilon, kFloat32Epsilon) / 2),
      // The 16-bit types are summed in float32, but float32 rounds at every term of a sum.
      slack_(options_.epsilon == kFloat32Epsilon
                 ? std::max(4.0, std::sqrt(static_cast<double>(options_.longest_sum)) / 4)
                 : 1),
      spreads_(blocks_.size()) {
  if (options_.truth_epsilon > kFloat32Epsilon) slack_ *= 2;
}

std::optional<Deviation> Yardstick::Compare(const Vector& actual, Range range) {
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (!Within(blocks_[b], range)) continue;
    while (const std::optional<Deviation> deviation = Worst(actual, b)) {
      if (stage_ == kLastStage) return deviation;
      ++stage_;
      if (stage_ == 1) Draw(kFirstDraws);
      if (stage_ == 2) MeasureCancellation();
      if (stage_ == 3) {
        Draw(kAllDraws);
        MeasurePeer();
      }
    }
  }
  return std::nullopt;
}

void Yardstick::Draw(int draws) {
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
        jumps += change[k] > 16 * mean + 16 * roundoff_ * std::abs(truth_[k]) ? 1 : 0;
      }
      spread.mean += (mean - spread.mean) * share;
      spread.jumps += (jumps - spread.jumps) * share;
    }
  }
}

// Terms that cancel leave an error that no change of the inputs shows. The truth's own rounding
// error, scaled up to the coarser type, does; but it also grows with a long sum, which is no excuse
// in a type that should not have been summed in. Hence the cap.
void Yardstick::MeasureCancellation() {
  const bool float64 = options_.epsilon == kFloat64Epsilon;
  const double size = std::max(4 * options_.truth_epsilon, float64 ? kFloat32Probe : kFloat64Probe);
  std::vector<double> noise = NoiseOf(sampler_, blocks_, size, random_);
  if (options_.own && float64) {
    const std::vector<double> own = NoiseOf(options_.own, blocks_, size, random_);
    for (size_t b = 0; b < noise.size(); ++b) noise[b] = std::max(noise[b], own[b]);
  }
  const double gain = float64 ? 8 : 2 * options_.epsilon / options_.truth_epsilon;
  const double growth = std::sqrt(std::max(1.0, static_cast<double>(options_.longest_sum) / 32));
  for (size_t b = 0; b < blocks_.size(); ++b) {
    const double measured = gain * noise[b];
    const double cap = std::max((float64 ? 256 : 8) * roundoff_ * options_.terms[b],
                                options_.lenient ? measured / growth : 0);
    // Terms that cancel exactly in the truth, or have saturated there, show no noise at all.
    const double unseen = TrulyZero(b) && !float64 ? std::max(options_.epsilon, 0x1p-12)
                          : options_.saturated     ? options_.epsilon
                                                   : 0;
    spreads_[b].cancellation = std::min(measured, cap) + unseen * options_.terms[b];
  }
}

void Yardstick::MeasurePeer() {
  const std::optional<Vector> peer = options_.peer ? options_.peer() : std::nullopt;
  if (!peer) return;
  const Vector error =
      Vector::Generate(truth_.size(), [&](int64_t k) { return (*peer)[k] - truth_[k]; });
  for (size_t b = 0; b < blocks_.size(); ++b) spreads_[b].peer = Measure(error, blocks_[b]).largest;
}

double Yardstick::Allowance(size_t block, int64_t position) const {
  const Spread& spread = spreads_[block];
  const Format& format = blocks_[block].format;
  const double rounding = 4 * std::max(roundoff_, format.epsilon / 2) * std::abs(truth_[position]);
  const double envelope = draws_ > 0 ? envelope_[position] : 0;
  return slack_ * (rounding + 8 * spread.mean + 2 * envelope + spread.cancellation) +
         3 * spread.peer + 4 * format.tiny;
}

std::optional<Deviation> Yardstick::Worst(const Vector& actual, size_t block) const {
  Deviation worst;
  double worst_excess = 0, largest_error = 0;
  for (int64_t k = blocks_[block].begin; k < blocks_[block].end; ++k) {
    const double allowance = Allowance(block, k);
    const double error = std::abs(actual[k] - truth_[k]);
    if (error <= allowance || !(std::abs(truth_[k]) + allowance < blocks_[block].format.huge))
      continue;
    const double excess = std::isfinite(error) ? error / allowance : kInfinity;
    largest_error = std::max(largest_error, std::isfinite(error) ? error : kInfinity);
    if (excess > worst_excess) worst = {k, actual[k], truth_[k], allowance, worst.count};
    worst_excess = std::max(worst_excess, excess);
    ++worst.count;
  }
  // Where rounding tips elements over a kink, no set of draws tips every one that it could.
  const Spread& spread = spreads_[block];
  const bool tipped = stage_ == kLastStage &&
                      static_cast<double>(worst.count) <= spread.jumps / 4 &&
                      largest_error <= 2 * spread.largest;
  if (worst.count == 0 || tipped) return std::nullopt;
  return worst;
}

bool Yardstick::TrulyZero(size_t block) const {
  return Measure(truth_, blocks_[block]).largest <= 1024 * kFloat64Epsilon * options_.terms[block];
}

double Yardstick::Typical(size_t block) const {
  return TrulyZero(block) ? options_.terms[block] : Measure(truth_, blocks_[block]).rms;
}

double Yardstick::Error(const Vector& actual, Range range) const {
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

double Yardstick::Resolution(Range range) {
  Draw(kFirstDraws);
  stage_ = std::max(stage_, 1);
  double worst = 0;
  for (size_t b = 0; b < blocks_.size(); ++b) {
    if (!Within(blocks_[b], range)) continue;
    double largest = 0;
    for (int64_t k = blocks_[b].begin; k < blocks_[b].end; ++k) {
      if (std::isfinite(Allowance(b, k))) largest = std::max(largest, Allowance(b, k));
    }
    worst = std::max(worst, largest / Typical(b));
  }
  // The terms not yet measured would add about as much again.
  return stage_ == kLastStage ? worst : 2 * worst;
}

}  // namespace gradgate::numeric
