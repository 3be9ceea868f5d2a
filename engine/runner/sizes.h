// The sizes at which tiled kernels go wrong, and the search for the smallest at which one does.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate {

// 2^k + 1 leaves a partial tile for every tile up to 2^k, and is past every threshold up to there.
// The others are whole tiles, and tiles with all but one element.
inline constexpr auto kSweptSizes = std::to_array<int64_t>(
    {1, 2, 3, 7, 16, 33, 64, 127, 129, 257, 1024, 1025, 4097, 16385, 65537, 262145});

// Every swept size at once takes this value: no dimension is then 1 or whole tiles.
inline constexpr int64_t kOddSize = 33;

// Predicts a cost from the last two sizes at which it was seen, as a power of at least one.
class Forecast {
 public:
  Forecast(int64_t size, double cost) { Observe(size, cost); }

  void Observe(int64_t size, double cost);
  double At(int64_t size) const;
  // If the cost has begun to outgrow the size, takes it to be quadratic.
  double AtWorst(int64_t size) const;

 private:
  double size_ = 0;
  double cost_ = 0;
  double exponent_ = 1;
};

struct Shrunk {
  Sizes sizes;
  // For each size that was shrunk, whether one less is known to pass.
  std::vector<std::string> passing;
};

// Lowers each of `free` in turn to the smallest value at which `fails` is true. It returns nothing
// if it cannot tell, or has no more time.
Shrunk Shrink(Sizes failing, const std::vector<NamedSize>& free,
              const std::function<std::optional<bool>(const Sizes&)>& fails);

}  // namespace gradgate
