#include "client/command_line.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gradgate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Sample : Command {
  Sample() : Command("sample", "A command for tests", "sample x") {
    Add({.names = "WORD", .target = &words, .help = "Words", .required = true});
    AddList("--list", list, "A list");
    AddRepeated("--raw", raw, "As typed", "VALUE");
    Add({.names = "--count", .target = &count, .help = "From 1 to 3", .range = {{1, 3}}});
    Add({"--seed", &seed, "Not negative"});
    Add({"--base", &base, "A flag"});
    Add({.names = "--extra", .target = &extra, .help = "Another", .needs = "--base"});
  }

  std::vector<std::string> words, list, raw;
  int count = 0;
  uint64_t seed = 0;
  bool base = false, extra = false;
};

class CommandLineTest : public testing::Test {
 protected:
  absl::StatusOr<Command*> Parse(std::vector<const char*> words) {
    auto sample = std::make_unique<Sample>();
    sample_ = sample.get();
    groups_.clear();
    groups_.emplace_back("TESTS").commands.push_back(std::move(sample));
    words.insert(words.begin(), "gradgate");
    return ParseCommandLine(groups_, words, context_);
  }

  std::string Error(const std::vector<const char*>& words) {
    return std::string(Parse(words).status().message());
  }

  std::vector<CommandGroup> groups_;
  Sample* sample_ = nullptr;
  Context context_;
};

TEST_F(CommandLineTest, FillsTheCommandsOwnOptionsAndTheGlobalOnes) {
  const auto command = Parse(
      {"sample", "--list", "a,b", "x", "--raw", "[1,2]", "y", "--list", "c", "--format", "json"});
  EXPECT_EQ(command.value(), sample_);
  EXPECT_THAT(sample_->words, ElementsAre("x", "y"));
  EXPECT_THAT(sample_->list, ElementsAre("a", "b", "c"));
  EXPECT_THAT(sample_->raw, ElementsAre("[1,2]"));
  EXPECT_EQ(context_.format, "json");
}

TEST_F(CommandLineTest, EnforcesEachConstraint) {
  EXPECT_THAT(Error({"sample"}), HasSubstr("WORD is required"));
  EXPECT_THAT(Error({"sample", "x", "--count", "4"}), HasSubstr("--count"));
  EXPECT_THAT(Error({"sample", "x", "--seed=-1"}), HasSubstr("--seed"));
  EXPECT_THAT(Error({"sample", "x", "--extra"}), HasSubstr("requires --base"));
  EXPECT_THAT(Error({"sample", "x", "--cuont=1"}), HasSubstr("did you mean --count?"));
  EXPECT_THAT(Error({"smaple"}), HasSubstr("did you mean sample?"));
}

TEST_F(CommandLineTest, ArgumentsMustBeUtf8) {
  EXPECT_EQ(Error({"sample", "\x87rows=8"}), "the argument '?rows=8' is not UTF-8");
}

}  // namespace
}  // namespace gradgate
