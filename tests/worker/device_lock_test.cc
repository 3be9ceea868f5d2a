#include "worker/device_lock.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

auto Try(const std::string& gpu, bool exclusive) {
  setenv("GRADGATE_LOCK_DIR", (testing::TempDir() + "/locks").c_str(), 1);
  return DeviceLock::Acquire(gpu, exclusive, [] { return false; });
}

TEST(DeviceLock, ChecksShareADeviceAndATimingHasItAlone) {
  {
    const auto check = Try("", false);
    EXPECT_TRUE(Try("", false).ok());
    EXPECT_FALSE(Try("", true).ok());
  }
  const auto timing = Try("", true);
  ASSERT_TRUE(timing.ok());
  EXPECT_FALSE(Try("", false).ok());
  EXPECT_FALSE(Try("GPU-a", false).ok());
}

TEST(DeviceLock, ATimingOnOneGpuLeavesTheOthersFree) {
  const auto timing = Try("GPU-a", true);
  EXPECT_FALSE(Try("GPU-a", false).ok());
  EXPECT_TRUE(Try("GPU-b", true).ok());
}

TEST(DeviceLock, NewChecksQueueBehindAWaitingTiming) {
  const auto check = Try("", false);
  bool overtaken = true;
  const auto timing = DeviceLock::Acquire("", true, [&] {
    overtaken = Try("", false).ok();
    return false;
  });
  EXPECT_FALSE(overtaken);
}

}  // namespace
}  // namespace gradgate
