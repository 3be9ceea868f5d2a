#include "engine/numeric/two_samples.h"

#include <gtest/gtest.h>

#include <functional>

namespace gradgate::numeric {
namespace {

// From an element's position, its own uniform number, and one that all elements share.
using Element = std::function<double(int64_t, double, double)>;

std::optional<int64_t> Compare(const Element& first, const Element& second, int64_t size,
                               uint64_t seed) {
  Random random(seed);
  const auto draws = [&](const Element& element) {
    std::vector<Vector> vectors;
    for (int n = 0; n < 48; ++n) {
      const Vector uniform(size + 1);
      random.FillUniform(uniform.data(), size + 1);
      vectors.push_back(
          Vector::Generate(size, [&](int64_t j) { return element(j, uniform[j], uniform[size]); }));
    }
    return vectors;
  };
  const std::vector<Vector> ours = draws(first);
  return CompareSamples(ours, draws(second), 1e-3, random);
}

Element Dropout(double p) {
  return [=](int64_t, double own, double) { return own < p ? 0 : 1 / (1 - p); };
}

TEST(TwoSamples, EqualDistributionsAgree) {
  const Element shared = [](int64_t, double own, double all) {
    return all < 0.02 ? 100 * own : own;
  };
  for (uint64_t seed = 0; seed < 20; ++seed) {
    for (const Element& element : {Dropout(0.5), Dropout(0.01), shared})
      EXPECT_EQ(Compare(element, element, seed % 2 == 0 ? 1 : 100, seed), std::nullopt) << seed;
  }
}

TEST(TwoSamples, AnotherSpreadShowsThoughTheMeansAreEqual) {
  EXPECT_NE(Compare(Dropout(0.1), Dropout(0.3), 100, 0), std::nullopt);
}

TEST(TwoSamples, AFixedElementMayDifferByRoundingAndNoMore) {
  const auto fixed = [](double value) -> Element {
    return [=](int64_t j, double own, double) { return j == 2 ? value : own; };
  };
  EXPECT_EQ(Compare(fixed(1), fixed(1 + 1e-5), 4, 0), std::nullopt);
  EXPECT_EQ(Compare(fixed(1), fixed(1.01), 4, 0), 2);
}

}  // namespace
}  // namespace gradgate::numeric
