// Shell scripts stand in for executors.
#include "worker/supervisor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/limits.h"

namespace gradgate {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

bool Wanted() { return true; }

// Sends the frame of an empty Ready, waits for a request, and then runs `script`.
v1::Result ResultOfScript(const std::string& script, absl::Duration timeout = absl::Seconds(30),
                          int64_t memory_limit = 0) {
  Supervisor supervisor(
      {"/bin/sh", "-c", R"(printf '\2\0\0\0\12\0' >&3; head -c 4 <&3 >/dev/null; )" + script}, 1,
      memory_limit);
  EXPECT_TRUE(supervisor.AwaitReady(Wanted).ok());
  const Supervisor::Answer answer = supervisor.Ask({}, timeout, Wanted);
  EXPECT_FALSE(supervisor.ready());
  return std::get<v1::Result>(answer);
}

TEST(Supervisor, ACrashHasItsSignalAndTheEndOfItsOutput) {
  const v1::Result result = ResultOfScript("seq 100000; echo last words >&2; kill -SEGV $$");
  EXPECT_EQ(result.verdict(), v1::VERDICT_CRASH);
  EXPECT_EQ(result.signal(), "SIGSEGV");
  EXPECT_THAT(result.output(), EndsWith("100000\nlast words\n"));
  EXPECT_LE(result.output().size(), kMaxTextBytes);
}

TEST(Supervisor, SigkillIsReportedAsOutOfMemory) {
  EXPECT_THAT(ResultOfScript("kill -KILL $$").message(), HasSubstr("memory"));
}

TEST(Supervisor, TheMemoryLimitCountsTheExecutorsChildren) {
  // tail keeps all of a line that has not ended.
  const v1::Result result = ResultOfScript("(head -c 200000000 /dev/zero; sleep 600) | tail",
                                           absl::Seconds(30), 64 << 20);
  EXPECT_EQ(result.verdict(), v1::VERDICT_CRASH);
  EXPECT_THAT(result.message(), HasSubstr("--memory-limit of 64 MiB"));
}

TEST(Supervisor, AnEndlessFloodTimesOut) {
  EXPECT_EQ(ResultOfScript("exec yes", absl::Milliseconds(300)).verdict(), v1::VERDICT_TIMEOUT);
}

TEST(Supervisor, NoticesAnExitThoughAGrandchildHoldsTheSocket) {
  EXPECT_THAT(ResultOfScript("sleep 600 & exit 3").message(), HasSubstr("exited with status 3"));
}

TEST(Supervisor, TheExecutorNeverSeesTheToken) {
  setenv("GRADGATE_TOKEN", "secret", 1);
  setenv("GRADGATE_STORE", "secret", 1);
  EXPECT_EQ(ResultOfScript("echo \"[$GRADGATE_TOKEN$GRADGATE_STORE]\"").output(), "[]\n");
  unsetenv("GRADGATE_TOKEN");
  unsetenv("GRADGATE_STORE");
}

std::string StartUpError(std::vector<std::string> command) {
  return std::string(Supervisor(std::move(command), 1).AwaitReady(Wanted).status().message());
}

TEST(Supervisor, AMissingProgramIsNamed) {
  EXPECT_THAT(StartUpError({"/no/such/python"}),
              HasSubstr("cannot start /no/such/python: No such"));
}

TEST(Supervisor, AnExecutorsOneLineRefusalIsTheWholeError) {
  EXPECT_EQ(StartUpError({"/bin/sh", "-c", "echo no PyTorch here >&2; exit 1"}), "no PyTorch here");
}

TEST(Supervisor, AnyOtherFailureToStartKeepsItsCauseAndOutput) {
  EXPECT_EQ(StartUpError({"/bin/sh", "-c", "echo a; echo b; exit 1"}),
            "the executor did not start: exited with status 1 in start-up\na\nb");
  EXPECT_EQ(StartUpError({"/bin/sh", "-c", "echo loading; kill -ILL $$"}),
            "the executor did not start: killed by SIGILL in start-up\nloading");
}

}  // namespace
}  // namespace gradgate
