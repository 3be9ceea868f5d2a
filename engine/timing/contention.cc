#include "engine/timing/contention.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "common/statistics.h"

namespace gradgate::timing {
namespace {

// Each loop takes about 2 microseconds, which is far above the cost of reading the clock.
constexpr int kNopRounds = 256;
constexpr int kMultiplications = 2048;

// Out of line and aligned, since a loop's address changes its speed.
[[gnu::noinline, gnu::aligned(64)]] void Wide() {
  for (int i = 0; i < kNopRounds; ++i) asm volatile(".rept 256\nnop\n.endr");
}

[[gnu::noinline, gnu::aligned(64)]] void Chain() {
  uint64_t product = 3;
  for (int i = 0; i < kMultiplications; ++i) {
    product *= product;
    asm volatile("" : "+r"(product));
  }
}

double Seconds(void (*work)()) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void ContentionGauge::Read() {
  // Load the loop into the caches, from which the subject may have evicted it.
  Wide();
  // An interrupt during a chain would make the core look quiet, so take the faster of two.
  const double first = Seconds(Chain);
  wide_seconds_ += Seconds(Wide);
  chain_seconds_.push_back(std::min(first, Seconds(Chain)));
}

double ContentionGauge::Mean() const {
  return wide_seconds_ / static_cast<double>(chain_seconds_.size()) / Median(chain_seconds_);
}

}  // namespace gradgate::timing
