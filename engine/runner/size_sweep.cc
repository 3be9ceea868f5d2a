#include "engine/runner/size_sweep.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gradgate {
namespace {

// One element of work takes about a nanosecond, and checking a point takes 10 to 25 calls.
constexpr double kWorkPerFunctionCall = 150;
constexpr double kWorkPerOperator = 1000;
constexpr double kMultiplyAddsPerWork = 8;

// What any swept point may cost.
constexpr Cost kUsualLimit = {1 << 20, 5e7};
// Once the other sizes are as small as they get: what 1,025 and 65,537 may cost; and 1 and 257,
// which only memory forbids.
constexpr Cost kLandmarkLimit = {1 << 22, 2e8};
constexpr Cost kRequiredLimit = {1 << 26, std::numeric_limits<double>::infinity()};
// Up to this, the dearer checks run too; and at the odd size, up to the second.
constexpr Cost kCheapLimit = {1 << 13, 1e7};
constexpr Cost kOddLimit = {1 << 16, 5e7};

constexpr int64_t kOddSize = 33;
constexpr int64_t kAlwaysReached = 257;
// A sweep that ends before this says so. The sizes beyond are tried only if they come cheaply.
constexpr int64_t kLastLandmark = 65537;
// What the other sizes are lowered to, one after the other. One that the case refuses is doubled.
constexpr std::array<int64_t, 3> kSmallSizes = {16, 4, 2};
// Lowering them is worth a less realistic point only if the cost falls by this factor.
constexpr double kLeastGain = 1.5;

Cost LimitOnceSmall(int64_t value) {
  if (value == 1 || value == kAlwaysReached) return kRequiredLimit;
  return value == 1025 || value == kLastLandmark ? kLandmarkLimit : kUsualLimit;
}

double Excess(const Cost& cost, const Cost& limit) {
  return std::max(cost.elements / limit.elements, cost.work / limit.work);
}

}  // namespace

double WorkOf(const WorkCount& count) {
  return kWorkPerFunctionCall * static_cast<double>(count.function_calls) +
         kWorkPerOperator * static_cast<double>(count.operators) +
         static_cast<double>(count.elements) +
         static_cast<double>(count.multiply_adds) / kMultiplyAddsPerWork;
}

void Forecast::Observe(int64_t size, double cost) {
  const auto next = static_cast<double>(size);
  if (cost_ > 0 && cost > 0 && next > 1.5 * size_)
    exponent_ = std::max(1.0, std::log(cost / cost_) / std::log(next / size_));
  Restart(size, cost);
}

void Forecast::Restart(int64_t size, double cost) {
  size_ = std::max(1.0, static_cast<double>(size));
  cost_ = cost;
}

double Forecast::At(int64_t size) const {
  return cost_ * std::pow(static_cast<double>(size) / size_, exponent_);
}

SizeSweep::SizeSweep(Sizes declared, Cost declared_cost, std::vector<NamedSize> free, Target target)
    : declared_(std::move(declared)),
      declared_cost_(declared_cost),
      free_(std::move(free)),
      target_(std::move(target)) {}

void SizeSweep::VisitOddSize() {
  Sizes sizes = declared_;
  Cost cost = declared_cost_;
  // The largest first, since lowering those makes room for raising the others.
  std::vector<NamedSize> order = free_;
  std::ranges::stable_sort(order, std::greater(), &NamedSize::value);
  for (const NamedSize& size : order) {
    const int64_t odd = std::clamp(kOddSize, size.least, size.most);
    const double factor =
        static_cast<double>(odd) / static_cast<double>(std::max<int64_t>(size.value, 1));
    const Cost grown = {cost.elements * factor, cost.work * std::max(factor, 1.0)};
    if (factor > 1 && !grown.Within(kOddLimit)) continue;
    sizes[size.name] = odd;
    cost = grown;
  }
  if (sizes != declared_ && target_.wanted())
    target_.check({.sizes = sizes, .limit = kRequiredLimit, .cheap = true});
}

void SizeSweep::Sweep(const NamedSize& size) {
  Walk walk{size,
            declared_,
            {size.value, declared_cost_.elements},
            {size.value, declared_cost_.work},
            size.value};
  std::vector<int64_t> too_dear;
  for (const int64_t value : kSweptSizes) {
    if (value < size.least || value > size.most || value == size.value) continue;
    if (!target_.wanted()) return;
    const Reached reached = Visit(walk, value);
    if (reached.outcome == Reached::kOutOfMemory)
      return target_.leave_out(absl::StrCat(size.name, " from ", value, " on"), "memory ran out");
    if (reached.outcome == Reached::kTooLarge && value <= kLastLandmark) too_dear.push_back(value);
  }
  if (too_dear.empty()) return;
  target_.leave_out(
      absl::StrCat(size.name, "=", absl::StrJoin(too_dear, ", ")),
      absl::StrCat("too much work for a sweep; --size ", size.name, "=N checks any one"));
}

SizeSweep::Reached SizeSweep::Visit(Walk& walk, int64_t value) {
  Cost limit = kUsualLimit;
  for (bool last = false;;) {
    const Cost expected = walk.At(value);
    if (expected.Within(limit)) {
      walk.sizes[walk.size.name] = value;
      // Counting is slow, and needed only to forecast a larger size.
      const bool count = value >= kOddSize && std::has_single_bit<uint64_t>(value - 1) &&
                         walk.size.most > std::max(value, kAlwaysReached);
      const Reached reached = target_.check(
          {walk.sizes, walk.size.name, limit, count,
           expected.work <= kCheapLimit.work && expected.elements <= kCheapLimit.elements});
      if (reached.cost.elements > 0) {
        walk.anchor = value;
        walk.elements.Observe(value, reached.cost.elements);
      }
      if (reached.cost.work > 0) walk.work.Observe(value, reached.cost.work);
      if (reached.outcome != Reached::kTooLarge) return reached;
    }
    if (last || value > kLastLandmark) return {Reached::kTooLarge};
    last = !ShrinkOthers(walk, limit, value);
    if (last) limit = LimitOnceSmall(value);
  }
}

bool SizeSweep::ShrinkOthers(Walk& walk, const Cost& limit, int64_t value) {
  while (walk.level < kSmallSizes.size()) {
    const int64_t small = kSmallSizes[walk.level++];
    Sizes sizes = walk.sizes;
    // At a small value, so that trying is cheap.
    sizes[walk.size.name] = std::min(walk.anchor, walk.size.value);
    bool lowered = false;
    for (const NamedSize& other : free_) {
      if (other.name == walk.size.name) continue;
      Sizes tried = sizes;
      int64_t& lower = tried[other.name] = std::max(small, other.least);
      while (lower < sizes[other.name] && !target_.measure(tried, false)) lower *= 2;
      if (lower >= sizes[other.name]) continue;
      sizes = tried;
      lowered = true;
    }
    sizes[walk.size.name] = walk.anchor;
    const std::optional<Cost> cost = lowered ? target_.measure(sizes, true) : std::nullopt;
    if (!cost) continue;
    Walk smaller = walk;
    smaller.elements.Restart(walk.anchor, cost->elements);
    smaller.work.Restart(walk.anchor, cost->work);
    if (kLeastGain * Excess(smaller.At(value), limit) > Excess(walk.At(value), limit)) continue;
    walk.sizes = sizes;
    walk.elements = smaller.elements;
    walk.work = smaller.work;
    return true;
  }
  return false;
}

}  // namespace gradgate
