#include "engine/timing/contention.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "common/statistics.h"

namespace gradgate::timing {
namespace {

// Out of line and aligned, since where a loop lies changes its speed.
[[gnu::noinline, gnu::aligned(64)]] void Wide() {
  for (int i = 0; i < 256; ++i) asm volatile(".rept 256\nnop\n.endr");
}

[[gnu::noinline, gnu::aligned(64)]] void Chain() {
  uint64_t product = 3;
  for (int i = 0; i < 2048; ++i) {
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
  // The subject may have pushed it out of the caches.
  Wide();
  // An interrupt during a chain would feign a quiet core.
  const double first = Seconds(Chain);
  wide_seconds_ += Seconds(Wide);
  chain_seconds_.push_back(std::min(first, Seconds(Chain)));
}

double ContentionGauge::Mean() const {
  return wide_seconds_ / static_cast<double>(chain_seconds_.size()) / Median(chain_seconds_);
}

}  // namespace gradgate::timing
