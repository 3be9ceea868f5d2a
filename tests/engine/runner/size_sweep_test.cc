#include "engine/runner/size_sweep.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

namespace gradgate {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;

struct Swept {
  // For each number of rows that was checked, the columns.
  std::map<int64_t, int64_t> points;
  std::vector<std::string> left_out;
};

// Sweeps the rows of a case whose costs are made up. `cost` returns nothing for a refusal.
Swept SweepRows(int64_t rows, int64_t cols,
                const std::function<std::optional<Cost>(double, double)>& cost) {
  Swept swept;
  const auto at = [&](const Sizes& sizes, bool count) {
    std::optional<Cost> found =
        cost(static_cast<double>(sizes.at("rows")), static_cast<double>(sizes.at("cols")));
    if (found && !count) found->work = 0;
    return found;
  };
  const auto check = [&](const SizeSweep::Step& step) -> SizeSweep::Reached {
    const std::optional<Cost> found = at(step.sizes, step.count_work);
    if (!found) return {SizeSweep::Reached::kRefused};
    if (!found->Within(step.limit)) return {SizeSweep::Reached::kTooLarge, *found};
    swept.points[step.sizes.at("rows")] = step.sizes.at("cols");
    return {SizeSweep::Reached::kChecked, *found};
  };
  const Sizes declared = {{"rows", rows}, {"cols", cols}};
  SizeSweep(declared, at(declared, true).value_or(Cost()), {{"rows", rows}, {"cols", cols}},
            {check, at, [&](const auto& what, const auto&) { swept.left_out.push_back(what); },
             [] { return true; }})
      .Sweep({"rows", rows});
  return swept;
}

Cost Elementwise(double rows, double cols) { return {2 * rows * cols, 1e4 + 5 * rows * cols}; }

TEST(SizeSweep, TheOtherSizesShrinkOnlyWhenTheyMust) {
  Swept swept = SweepRows(8, 4096, Elementwise);
  EXPECT_EQ(swept.points[127], 4096);
  EXPECT_EQ(swept.points[129], 16);
  EXPECT_EQ(swept.points[65537], 4);
  EXPECT_THAT(swept.left_out, IsEmpty());
}

TEST(SizeSweep, ASmallSizeThatTheCaseRefusesIsDoubled) {
  Swept swept = SweepRows(8, 4096, [](double rows, double cols) {
    return cols < 32 ? std::nullopt : std::optional(Cost{rows * cols, rows * cols});
  });
  EXPECT_EQ(swept.points[65537], 32);
}

TEST(SizeSweep, QuadraticWorkEndsItThoughTheTensorsAreSmall) {
  const Swept swept =
      SweepRows(8, 2, [](double rows, double) { return Cost{4 * rows, 20 * rows * rows}; });
  EXPECT_EQ(swept.points.rbegin()->first, 1025);
  EXPECT_THAT(swept.left_out, ElementsAre("rows=4097, 16385, 65537"));
}

TEST(SizeSweep, AnInterpretedKernelStillReaches257AtItsOwnWidth) {
  const Swept swept =
      SweepRows(8, 64, [](double rows, double cols) { return Cost{rows * cols, 1e7 * rows}; });
  EXPECT_THAT(swept.points,
              ElementsAre(Key(1), Key(2), Key(3), std::pair<const int64_t, int64_t>(257, 64)));
}

TEST(SizeSweep, ALargeWeightIsShrunkBeforeAnyPointIsChecked) {
  const Swept swept =
      SweepRows(4096, 4096, [](double rows, double cols) { return Cost{cols * (rows + cols), 1}; });
  EXPECT_EQ(swept.points.at(1), 16);
}

}  // namespace
}  // namespace gradgate
