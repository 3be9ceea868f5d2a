#include <gtest/gtest.h>

#include "tests/server/timing_fixture.h"

namespace gradgate {
namespace {

TEST_F(TimingTest, RetentionDropsOldRunsListingsAndLooseChunksButNoBaselineInUse) {
  const std::string baseline = Night({1}).id();
  const std::string ordinary = Night({1}).id();
  const v1::Run own = Run(Bench("used once"), {1});
  const std::string named = Run(Bench("a"), {1}).id();
  v1::SubmitRunRequest list = Request();
  list.mutable_spec()->mutable_options()->set_action(v1::ACTION_LIST);
  const std::string listing = Start(1, list);
  Night({1});
  Pass(absl::Seconds(1));
  EXPECT_FALSE(Kept(listing));
  EXPECT_TRUE(Kept(ordinary));

  now_ += 80 * kDay;
  Run(Bench("a", named), {1});
  now_ += 20 * kDay;
  Pass(absl::Seconds(1));
  EXPECT_TRUE(Kept(baseline));
  EXPECT_TRUE(Kept(named));
  EXPECT_FALSE(Kept(ordinary));
  EXPECT_FALSE(Kept(own.id()));
  v1::Chunk chunk;
  chunk.set_digest(own.spec().bundle().files(0).chunks(0));
  EXPECT_FALSE(Call(GetChunk, chunk).ok());
  EXPECT_EQ(Night({1}).comparisons(0).baseline(), baseline);
}

}  // namespace
}  // namespace gradgate
