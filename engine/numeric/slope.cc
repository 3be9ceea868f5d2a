#include "engine/numeric/slope.h"

#include <algorithm>
#include <array>

namespace gradgate::numeric {
namespace {

// Bars this small against their slopes give a resolution of 2e-5 at a million elements.
constexpr double kGoodEnough = 1e-9;
constexpr double kLargestStep = 0x1p-5;
// Below this, adding the step to an input of typical size is no longer exact.
constexpr double kSmallestStep = 0x1p-35;
// The cap, in lower quartiles of the bars. Wide, since the bars of smooth outputs vary a lot.
constexpr double kCapInQuartiles = 1024;
// The quartile and the median are taken from about this many outputs.
constexpr int64_t kSampleSize = 63;
// An outlier whose bar is above this fraction of its slope is rough, however large the slope.
constexpr double kRoughBarPerSlope = 0x1p-7;
// Bars within this factor of the outputs' rounding cannot be improved by a smaller step.
constexpr double kOnlyRounding = 8;
// When two steps are compared, one tensor's bars count for at most this many powers of two.
constexpr double kMostOctaves = 8;
// A bar adds three terms, each at least as large as the noise, so it overstates the noise.
constexpr double kBarPerNoise = 4;
// A slope of fewer bars than this may be what is left after much larger terms cancel.
constexpr double kClearSlopeInBars = 1024;
constexpr double kLargestFirstStep = 0x1p-3;
// A smaller step must still change the input by this many roundings.
constexpr double kSmallestStepInEpsilons = 16;
// The factors by which the search shrinks and grows the step.
constexpr double kFloat64Shrink = 64;
constexpr double kNarrowShrink = 8;
constexpr double kLeastGrowth = 16;
constexpr double kMostGrowth = 256;
// With bars above this fraction of the slopes, the step is so long that a smaller one may show no
// progress yet.
constexpr double kUnresolved = 0x1p-4;

// The function's values along the stencil. The slopes and bars overwrite the first two.
struct Samples {
  double* minus2;
  double* minus1;
  const double* plus1;
  const double* plus2;
  const double* y;

  Stencil At(int64_t j) const {
    return {minus2[j] - y[j], minus1[j] - y[j], plus1[j] - y[j], plus2[j] - y[j]};
  }
};

double Quantile(std::vector<double>& sample, int numerator, int denominator) {
  if (sample.empty()) return 0;
  const auto at = sample.begin() + std::ssize(sample) * numerator / denominator;
  std::nth_element(sample.begin(), at, sample.end());
  return *at;
}

GRADGATE_VECTORISED Noise Combine(const Samples samples, Range range, double step, double epsilon,
                                  double cap, double cap_per_slope) {
  double bars = 0, slopes = 0, roundings = 0, rough = 0, finite = 0, moved = 0, roughness = 1;
  // Squares are summed in units of the cap, where they cannot overflow.
  const double unit = std::isnormal(cap) ? 1 / cap : 1;
  const double rounding_per_y = epsilon / step;
#pragma omp simd reduction(+ : bars, slopes, roundings, rough, finite, moved) \
    reduction(max : roughness)
  for (int64_t j = range.begin; j < range.end; ++j) {
    const Stencil stencil = samples.At(j);
    const double size = std::abs(samples.y[j]);
    const double raw_bar = stencil.Bar(step) + rounding_per_y * size;
    const double raw_slope = stencil.Slope(step);
    const bool known = raw_bar < kInfinity;
    const double bar = known ? raw_bar : kInfinity;
    const double slope = known ? raw_slope : 0;
    const double rounding = rounding_per_y * size * unit;
    const double allowed = std::max(cap, cap_per_slope * std::abs(slope));
    const double live = size < kInfinity ? 1 : 0;
    const double excess = bar > allowed ? bar / allowed : 0;
    const double live_excess = live > 0 ? excess : 0;
    const double kept_bar = std::min(bar, cap) * unit * live;
    const double kept_slope = bar <= cap ? slope * unit : 0;
    const double kept_rounding = bar <= cap ? rounding : 0;
    bars += kept_bar * kept_bar;
    slopes += kept_slope * kept_slope;
    roundings += kept_rounding * kept_rounding;
    rough += live_excess > 0 ? 1 : 0;
    roughness = roughness > live_excess ? roughness : live_excess;
    finite += live;
    moved += std::abs(stencil.plus2) + std::abs(stencil.minus2) > 0 ? 1 : 0;
    samples.minus2[j] = slope;
    samples.minus1[j] = bar;
  }
  const auto rms = [&](double squares) {
    return std::sqrt(squares / std::max(finite, 1.0)) / unit;
  };
  return {cap,
          rms(bars),
          rms(slopes),
          rms(roundings),
          static_cast<int64_t>(rough),
          roughness,
          static_cast<int64_t>(finite),
          static_cast<int64_t>(moved)};
}

Noise Summarise(const Samples& samples, const Block& block, double step) {
  std::vector<double> bars, slopes;
  // A sparse direction may move none of the sampled outputs. Then all outputs are used.
  for (int64_t stride = (block.size() / kSampleSize) | 1; bars.empty(); stride = 1) {
    for (int64_t j = block.begin; j < block.end; j += stride) {
      const Stencil stencil = samples.At(j);
      const double bar = stencil.Bar(step) + block.format.epsilon * std::abs(samples.y[j]) / step;
      if (std::isnormal(bar)) bars.push_back(bar);
      if (std::isnormal(stencil.Slope(step))) slopes.push_back(std::abs(stencil.Slope(step)));
    }
    if (stride == 1) break;
  }
  const double cap = kCapInQuartiles * Quantile(bars, 1, 4);
  const double slope = Quantile(slopes, 1, 2);
  return Combine(samples, block, step, block.format.epsilon, cap,
                 slope > 0 ? std::min(cap / slope, kRoughBarPerSlope) : 0);
}

// A summary of a Slope's noise over all output tensors.
struct Quality {
  explicit Quality(const Slope& slope) {
    for (const Noise& noise : slope.noise) {
      moved += noise.moved;
      if (noise.TooRough()) rough += noise.rough;
      if (noise.moved == 0 || noise.bar == 0) continue;
      relative = std::max(relative, noise.bar / noise.slope);
      only_rounding &= noise.bar <= kOnlyRounding * noise.rounding;
    }
    if (moved == 0) relative = kInfinity;
  }

  int64_t rough = 0;
  int64_t moved = 0;
  double relative = 0;
  bool only_rounding = true;
};

bool Improves(const Slope& next, const Slope& best) {
  const Quality now(next), before(best);
  // A step that is lost in the function's rounding gives perfect bars around a slope of zero.
  if (2 * now.moved < before.moved - 2 * before.rough) return false;
  if (now.rough != before.rough && 2 * now.rough <= before.rough) return true;
  double log_change = 0;
  int compared = 0;
  for (size_t b = 0; b < next.noise.size(); ++b) {
    if (best.noise[b].bar == 0 && next.noise[b].bar == 0) continue;
    log_change +=
        std::clamp(std::log2(next.noise[b].bar / best.noise[b].bar), -kMostOctaves, kMostOctaves);
    ++compared;
  }
  return now.rough <= before.rough && compared > 0 && log_change < -compared;
}

}  // namespace

Slope SlopeAt(const Site& site, const Vector& u, double step) {
  const auto at = [&](double multiple) {
    return site.function->Evaluate(site.x, u, multiple * step);
  };
  Slope slope{.step = step, .value = at(-2), .bar = at(-1)};
  const Vector plus1 = at(1), plus2 = at(2);
  const Samples samples{slope.value.data(), slope.bar.data(), plus1.data(), plus2.data(),
                        site.y.data()};
  for (const Block& block : site.outputs()) slope.noise.push_back(Summarise(samples, block, step));
  return slope;
}

Background BackgroundOf(const Site& site, const Slope& dense, const Vector& v) {
  double squares = 0, scale = 0;
  for (size_t b = 0; b < dense.noise.size(); ++b) {
    const Noise& block = dense.noise[b];
    const double weight = Dot(v, v, site.outputs()[b]).sum;
    const double noise = block.bar * dense.step / kBarPerNoise;
    squares += noise * noise * weight;
    if (weight > 0)
      scale = std::max(
          scale, block.slope > kClearSlopeInBars * block.bar ? std::min(1.0, block.slope) : 1);
  }
  return {std::sqrt(squares), scale};
}

double FirstStep(const Site& site) {
  return std::min(kLargestFirstStep, std::exp2(std::round(std::log2(site.epsilon()) / 3)));
}

Slope AdaptiveSlope(const Site& site, const Vector& u) {
  Slope best = SlopeAt(site, u, FirstStep(site));
  const double first = best.step;
  const auto good = [&] {
    const Quality quality(best);
    return quality.rough == 0 && quality.relative <= kGoodEnough;
  };
  const auto try_step = [&](double step) {
    Slope next = SlopeAt(site, u, step);
    if (!Improves(next, best)) return false;
    best = std::move(next);
    return true;
  };

  // Smaller steps reduce the error from curvature and from nearby kinks.
  const double epsilon = CoarsestEpsilon(site.inputs());
  const double smallest = std::max(kSmallestStep, kSmallestStepInEpsilons * epsilon);
  const double shrink = epsilon < kFloat32Epsilon ? kFloat64Shrink : kNarrowShrink;
  for (int level = 1; first / std::pow(shrink, level) >= smallest && !good(); ++level) {
    const double step = first / std::pow(shrink, level);
    const Quality quality(best);
    if (quality.rough == 0 && quality.only_rounding) break;
    const bool unresolved =
        quality.moved > 0 && quality.relative > kUnresolved && epsilon < kFloat32Epsilon;
    if (!try_step(step) && !unresolved) break;
  }
  // Larger steps reduce the error from noise.
  if (best.step < first) return best;
  while (best.step < kLargestStep && !good()) {
    const double wanted = std::exp2(std::ceil(std::log2(Quality(best).relative / kGoodEnough)));
    const double step =
        std::min(kLargestStep, best.step * std::clamp(wanted, kLeastGrowth, kMostGrowth));
    if (try_step(step)) continue;
    // That step may have crossed a kink which a smaller one does not. Large functions skip this.
    if (step > 2 * kLeastGrowth * best.step && site.x.size() < kLargeSize)
      try_step(kLeastGrowth * best.step);
    break;
  }
  return best;
}

}  // namespace gradgate::numeric
