#include "client/suite/suite.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

namespace gradgate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

absl::StatusOr<Suite> SuiteOf(const std::string& text) {
  const std::string path = testing::TempDir() + "/suite.yaml";
  std::ofstream(path) << text;
  return ReadSuite(path, "s.yaml");
}

TEST(Suite, BlocksInheritAndSizesMultiply) {
  const v1::RunSpec spec = SuiteOf(R"(
subjects: [nn.Linear]
dtypes: float64
checks: [gradient, layout]
timings:
  dtypes: [f32]
  threshold: 10%
  sizes: {batch: [1, 2], in: [3, 4, 5]}
)")
                               .value()
                               .spec;
  ASSERT_EQ(spec.steps_size(), 1 + 6);
  EXPECT_THAT(spec.steps(0).options().checks(), ElementsAre(v1::CHECK_GRADIENT, v1::CHECK_LAYOUT));
  EXPECT_THAT(spec.steps(0).dtypes(), ElementsAre(v1::DTYPE_FLOAT64));
  EXPECT_THAT(spec.steps(6).dtypes(), ElementsAre(v1::DTYPE_FLOAT32));
  EXPECT_EQ(spec.steps(6).options().sizes().at("in"), 5);
  EXPECT_EQ(spec.steps(6).options().threshold(), 0.1);
}

TEST(Suite, EndlessNestingIsRefused) {
  EXPECT_THAT(SuiteOf("subjects: " + std::string(100'000, '[')).status().message(),
              HasSubstr("nested too deeply"));
}

TEST(Suite, AFileSavedOnWindowsMeansTheSame) {
  const auto clean = SuiteOf("subjects: [nn.GELU]\ndtypes: [float32, bfloat16]\ntimings: true\n");
  const auto saved = SuiteOf(
      "\xEF\xBB\xBF\r\nSubjects:\r\n\r\n  - nn.GELU \r\nDTYPES: Float32, BF16\r\nTimings: "
      "Yes\r\n\r\n");
  EXPECT_EQ(saved.value().spec.SerializeAsString(), clean.value().spec.SerializeAsString());
}

TEST(Suite, AMistakeIsRefusedWithItsLine) {
  const std::map<std::string, std::string> mistakes = {
      {"dtpyes: f32", "s.yaml:2: unknown key 'dtpyes'; did you mean dtypes?"},
      {"dtypes:\n  - f32\n  - flaot64", "s.yaml:4: unknown dtype 'flaot64'"},
      {"timings:\n  threshold: 5", "s.yaml:3: threshold takes a share such as 5%"},
      {"timings:\n  threads: 0", "s.yaml:3: threads must be from 1"},
      {"sizes:\n  batch: -1", "s.yaml:3: the size batch must be"},
      {"subjects: nn.ReLU", "s.yaml:2: 'subjects' is given twice"},
      {"devices: []", "s.yaml:2: 'devices' has no value"},
      {"include: missing", "s.yaml:2: no such file"},
      {"checks: no", "s.yaml:1: the suite has neither"},
      {"exclude: [a", "s.yaml:"}};
  for (const auto& [text, error] : mistakes) {
    EXPECT_THAT(std::string(SuiteOf("subjects: nn.GELU\n" + text).status().message()),
                StartsWith(error));
  }
  EXPECT_THAT(std::string(SuiteOf("timings:\n\tphases: forward").status().message()),
              HasSubstr("line 2 has a tab"));
  EXPECT_THAT(std::string(SuiteOf("subjects: a\rchecks: all\r").status().message()),
              HasSubstr("carriage return alone"));
  EXPECT_THAT(std::string(SuiteOf("```yaml\nsubjects: a\n```\n").status().message()),
              HasSubstr("line 1 is a Markdown fence"));
}

}  // namespace
}  // namespace gradgate
