#include "client/noise.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

namespace gradgate {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Noise, NamesEachSourceAndNoneOnAQuietMachine) {
  const fs::path root = fs::path(testing::TempDir()) / "machine";
  const auto write = [&](const fs::path& file, const char* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  };
  EXPECT_THAT(SourcesOfNoise(root, [] {}), ElementsAre());

  const fs::path cpu = "sys/devices/system/cpu";
  write("proc/stat", "cpu  0 0 0 0 0 0 0 0 0 0");
  write("proc/self/cgroup", "0::/job");
  write("sys/fs/cgroup/job/cpu.max", "max 100000");
  write(cpu / "cpu0/cpufreq/scaling_governor", "performance");
  write(cpu / "intel_pstate/no_turbo", "1");
  write(cpu / "smt/active", "0");
  EXPECT_THAT(SourcesOfNoise(root, [&] { write("proc/stat", "cpu  1 0 1 98 0 0 0 0 0 0"); }),
              ElementsAre());

  write("sys/fs/cgroup/job/cpu.max", "150000 100000");
  write(cpu / "cpu0/cpufreq/scaling_governor", "powersave");
  write(cpu / "intel_pstate/no_turbo", "0");
  write(cpu / "smt/active", "1");
  EXPECT_THAT(SourcesOfNoise(root, [&] { write("proc/stat", "cpu  41 0 11 138 0 0 0 10 0 0"); }),
              ElementsAre(HasSubstr("50% busy"), HasSubstr("takes 10%"), HasSubstr("powersave"),
                          HasSubstr("turbo"), HasSubstr("share cores"), HasSubstr("1.5 cores")));
}

}  // namespace
}  // namespace gradgate
