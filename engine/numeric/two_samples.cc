#include "engine/numeric/two_samples.h"

#include <algorithm>
#include <cmath>

namespace gradgate::numeric {
namespace {

constexpr int kPermutations = 2000;
// The true grouping must exceed the best of the permutations by as much again as that exceeds their
// mean. Chance alone does so far less often than once in kPermutations.
constexpr double kMargin = 2;

// Sums over the elements, of products of two vectors' standard scores.
class Gram {
 public:
  explicit Gram(size_t size) : size_(size), sums_(size * size) {}

  // Returns how far apart the two halves of `values` lie.
  double Add(std::vector<double> values, double floor) {
    double mean = 0, squares = 0, gap = 0;
    for (const double value : values) mean += value / static_cast<double>(size_);
    for (double& value : values) {
      value -= mean;
      squares += value * value / static_cast<double>(size_);
    }
    const double deviation = std::sqrt(squares) + floor;
    if (!std::isnormal(deviation)) return 0;
    for (double& value : values) value /= deviation;
    for (size_t a = 0; a < size_; ++a) {
      gap += 2 * a < size_ ? values[a] : -values[a];
      for (size_t b = 0; b < size_; ++b) sums_[a * size_ + b] += values[a] * values[b];
    }
    return std::abs(gap);
  }

  // The squared distance between the groups that the signs define.
  double Distance(const std::vector<double>& signs) const {
    double sum = 0;
    for (size_t k = 0; k < sums_.size(); ++k) sum += signs[k / size_] * signs[k % size_] * sums_[k];
    return sum;
  }

  bool Separates(Random& random) const {
    std::vector<double> signs(size_, -1);
    std::fill_n(signs.begin(), size_ / 2, 1);
    const double observed = Distance(signs);
    double mean = 0, largest = 0;
    for (int n = 0; n < kPermutations; ++n) {
      for (size_t a = size_; a > 1; --a) std::swap(signs[a - 1], signs[random.Next() % a]);
      const double distance = Distance(signs);
      mean += distance / kPermutations;
      largest = std::max(largest, distance);
    }
    // A distance of one standard score for each vector is never significant.
    return observed > mean + kMargin * (largest - mean) + static_cast<double>(size_);
  }

 private:
  size_t size_;
  std::vector<double> sums_;
};

}  // namespace

std::optional<int64_t> CompareSamples(const std::vector<Vector>& first,
                                      const std::vector<Vector>& second, double floor,
                                      Random& random) {
  const size_t count = first.size() + second.size();
  Gram means(count), spreads(count);
  int64_t worst = 0;
  double worst_gap = 0;
  for (int64_t j = 0; j < first.front().size(); ++j) {
    std::vector<double> values;
    for (const std::vector<Vector>* set : {&first, &second}) {
      for (const Vector& vector : *set) values.push_back(vector[j]);
    }
    const auto finite = [](double value) { return std::isfinite(value); };
    const auto middle = values.begin() + std::ssize(first);
    if (std::none_of(values.begin(), middle, finite) && std::all_of(middle, values.end(), finite))
      return j;
    if (!std::ranges::all_of(values, finite)) continue;
    double mean = 0;
    for (const double value : values) mean += value / static_cast<double>(count);
    const double least = floor * std::abs(mean);
    double gap = means.Add(values, least);
    for (double& value : values) value = std::abs(value - mean);
    gap = std::max(gap, spreads.Add(values, least));
    if (gap > worst_gap) std::tie(worst, worst_gap) = std::pair(j, gap);
  }
  return means.Separates(random) || spreads.Separates(random) ? std::optional(worst) : std::nullopt;
}

}  // namespace gradgate::numeric
