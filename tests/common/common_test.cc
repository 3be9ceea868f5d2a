#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <utf8_validity.h>

#include <random>

#include "common/bundle.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/text.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

TEST(Names, AcceptShortSpellingsInAnyCase) {
  EXPECT_EQ(*Parse<v1::Dtype>("BF16"), v1::DTYPE_BFLOAT16);
  EXPECT_EQ(*Parse<v1::Dtype>(" torch.Double"), v1::DTYPE_FLOAT64);
  EXPECT_EQ(*Parse<v1::Check>("Forward_Mode"), v1::CHECK_FORWARD_MODE);
  EXPECT_EQ(Name(v1::VERDICT_KNOWN_ISSUE), "known_issue");
}

TEST(Names, SuggestTheNearest) {
  EXPECT_THAT(Parse<v1::Dtype>("flaot32").status().message(), HasSubstr("did you mean float32?"));
  EXPECT_THAT(ParseDevice("cude").status().message(), HasSubstr("did you mean cuda?"));
}

TEST(Selector, SplitsFileSubjectAndCase) {
  const Selector python = *Selector::Parse("my dir/cases.py::norm/wide");
  EXPECT_EQ(python.file, "my dir/cases.py");
  EXPECT_EQ(python.subject, "norm");
  EXPECT_EQ(python.case_name, "wide");
  EXPECT_EQ(Selector::Parse("a/b.py")->subject, "*");
  EXPECT_EQ(Selector::Parse("op:aten::gelu")->subject, "aten::gelu");
  EXPECT_EQ(Selector::Parse("nn.LSTM/packed")->case_name, "packed");
  EXPECT_FALSE(Selector::Parse("nn.LSTM/").ok());
  EXPECT_FALSE(Selector::Parse("").ok());
}

TEST(Text, AnyBytesBecomeShortValidTextWithNoControls) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes(random() % (2 * kMaxTextBytes), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string text = Tail(bytes);
    ASSERT_LE(text.size(), kMaxTextBytes);
    ASSERT_TRUE(utf8_range::IsStructurallyValid(Printable(text)));
    ASSERT_EQ(Printable(text).find_first_of("\x1b\r\a\b"), std::string::npos);
  }
  EXPECT_EQ(Printable("± \x1b[2J\xc2\x9b"), "± \\x1b[2J\\x9b");
}

TEST(Bundle, RefusesPathsThatNameNoFile) {
  for (const char* path : {"", ".", "a/", "a/."}) {
    v1::Bundle bundle;
    bundle.add_files()->set_path(path);
    EXPECT_THAT(Validate(bundle).message(), HasSubstr("names no file")) << path;
  }
}

TEST(Bundle, RefusesPathsThatLeaveItsFolder) {
  for (const char* path : {"../x.py", "/etc/x.py", "a/../../x.py"}) {
    v1::Bundle bundle;
    bundle.add_files()->set_path(path);
    EXPECT_THAT(Validate(bundle).message(), HasSubstr("leaves the run's folder")) << path;
  }
  v1::Bundle bundle;
  bundle.add_files()->set_path("a/..b/x.py");
  EXPECT_TRUE(Validate(bundle).ok());
  bundle.set_working_folder("..");
  EXPECT_FALSE(Validate(bundle).ok());
}

}  // namespace
}  // namespace gradgate
