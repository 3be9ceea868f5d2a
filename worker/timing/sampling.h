// When to stop sampling, and what the samples say. No clock and no libtorch.
#pragma once

#include <vector>

namespace gradgate {

struct Summary {
  double median = 0;
  // The interquartile range.
  double spread = 0;
};

Summary Summarise(std::vector<double> samples);

// Whether `samples`, which took `seconds` in all, are enough: their median is known to about 1%,
// or the budget is spent.
bool Enough(const std::vector<double>& samples, double seconds);

}  // namespace gradgate
