#include "client/exit_status.h"

#include <gtest/gtest.h>

namespace gradgate {
namespace {

int StatusOf(const std::vector<std::string>& verdicts, v1::State state = v1::STATE_FINISHED) {
  v1::Run run;
  run.set_state(state);
  for (const std::string& verdict : verdicts) (*run.mutable_verdicts())[verdict] = 1;
  return ExitStatus(run);
}

TEST(ExitStatus, AWrongResultOutranksNoAnswerAndNothingIsNoPass) {
  EXPECT_EQ(StatusOf({"pass", "skipped", "known_issue"}), 0);
  EXPECT_EQ(StatusOf({"pass", "timeout", "fail"}), 1);
  EXPECT_EQ(StatusOf({"crash"}, v1::STATE_CANCELLED), 1);
  for (const char* verdict : {"inconclusive", "timeout", "error"})
    EXPECT_EQ(StatusOf({"pass", verdict}), 4);
  EXPECT_EQ(StatusOf({"skipped"}), 4);
  EXPECT_EQ(StatusOf({"pass"}, v1::STATE_CANCELLED), 4);
}

}  // namespace
}  // namespace gradgate
