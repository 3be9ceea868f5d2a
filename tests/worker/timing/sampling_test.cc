#include "worker/timing/sampling.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

TEST(Sampling, TheMedianIgnoresAnOutlier) {
  const Summary summary = Summarise({3, 1, 1000, 2, 4});
  EXPECT_EQ(summary.median, 3);
  EXPECT_EQ(summary.spread, 2);
}

TEST(Sampling, SteadySamplesStopEarlyAndNoisyOnesAtTheBudget) {
  const std::vector<double> noisy = {1, 2, 1, 2, 1, 2, 1, 2};
  EXPECT_TRUE(Enough(std::vector<double>(8, 1), 0.1));
  EXPECT_FALSE(Enough(noisy, 0.1));
  EXPECT_TRUE(Enough(noisy, 1.5));
  EXPECT_FALSE(Enough({1, 1}, 100));
}

}  // namespace
}  // namespace gradgate
