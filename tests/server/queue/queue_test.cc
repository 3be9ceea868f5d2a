#include <gmock/gmock.h>

#include <map>

#include "server/queue/plan.h"
#include "server/queue/workers.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

const absl::Duration kPastLease = kLeaseDuration + absl::Seconds(2);

TEST_F(QueueTest, FansOutToEachDtypeAndEachDeviceOnOffer) {
  Take(From("gpu", {"cpu", "cuda"}));
  v1::SubmitRunRequest request = Request();
  request.mutable_spec()->clear_dtypes();
  EXPECT_EQ(Read(Start(2, request)).jobs(), 1 + 2 * 3 * 2);
  const std::vector<Lease> leases = Take(From("plain"), 100);
  EXPECT_EQ(leases.size(), 6);
  for (const Lease& lease : leases) EXPECT_EQ(lease.job().device(), "cpu");
  EXPECT_EQ(Take(From("gpu", {"cpu", "cuda"}), 100).size(), 6);
}

TEST_F(QueueTest, SaysWhichWorkerItWaitsFor) {
  v1::SubmitRunRequest request = Request();
  request.mutable_spec()->add_devices("cuda");
  EXPECT_EQ(Read(Start(1, request)).message(), "waiting for a worker with cuda");
}

TEST_F(QueueTest, ALateWorkerCannotFinishAReassignedJob) {
  const std::string id = Start(1);
  const Lease late = Take(From("a")).at(0);
  Pass(kPastLease);
  const Lease current = Take(From("b")).at(0);
  Report(From("a"), late, Passing(late));
  EXPECT_EQ(Read(id).results_size(), 0);
  Report(From("b"), current, Passing(current));
  Report(From("b"), current, Passing(current));
  EXPECT_EQ(Read(id).results_size(), 1);
  EXPECT_EQ(Read(id).state(), v1::STATE_FINISHED);
}

TEST_F(QueueTest, HeartbeatsKeepALeaseAndLearnOfCancellation) {
  v1::CancelRunRequest cancel;
  cancel.set_run(Start(1));
  v1::WorkRequest beat = From("a");
  *beat.add_held() = Take(From("a")).at(0).attempt();
  for (int i = 0; i < 5; ++i) {
    Pass(kLeaseDuration / 2);
    EXPECT_EQ(Call(Work, beat)->revoked_size(), 0);
  }
  EXPECT_EQ(Call(CancelRun, cancel)->state(), v1::STATE_CANCELLED);
  EXPECT_EQ(Call(Work, beat)->revoked_size(), 1);
}

TEST_F(QueueTest, DowntimeExpiresNoLease) {
  Start(1);
  Take(From("a"));
  now_ += absl::Hours(1);
  Pass(kLeaseDuration / 2);
  EXPECT_TRUE(Take(From("b")).empty());
}

TEST_F(QueueTest, SetsAsideAJobThatKillsWorkersAndSparesItsNeighbour) {
  const std::string id = Start(2);
  ASSERT_EQ(Take(From("a"), 2).size(), 2);
  for (int loss = 1; loss < kMaxLosses; ++loss) {
    Pass(kPastLease);
    ASSERT_EQ(Take(From("a"), 2).size(), 1);
  }
  Pass(kPastLease);
  const Lease neighbour = Take(From("a"), 2).at(0);
  Report(From("a"), neighbour, Passing(neighbour));
  const v1::Run run = Read(id);
  ASSERT_EQ(run.results_size(), 2);
  EXPECT_THAT(run.results(0).message(), HasSubstr("set aside"));
  EXPECT_EQ(run.results(1).verdict(), v1::VERDICT_PASS);
}

TEST_F(QueueTest, ASmallRunDoesNotWaitOutASweep) {
  Start(100);
  now_ += absl::Seconds(1);
  Take(From("a"));
  Call(SubmitRun, Request()).value();
  EXPECT_EQ(Take(From("a")).at(0).job().subject(), "");
}

TEST_F(QueueTest, APrivatePoolIsServedByItsOwnWorkersAndEndsWithThem) {
  v1::SubmitRunRequest request = Request();
  request.mutable_spec()->set_pool("mine");
  const std::string id = Start(1, request);
  EXPECT_TRUE(Take(From("fleet")).empty());
  Pass(kPastLease);
  EXPECT_EQ(Read(id).state(), v1::STATE_CANCELLED);
}

TEST_F(QueueTest, RepeatingASubmissionGivesTheSameRun) {
  v1::SubmitRunRequest request = Request();
  request.set_request_id("once");
  EXPECT_EQ(Call(SubmitRun, request)->id(), Call(SubmitRun, request)->id());
  EXPECT_NE(Call(SubmitRun, Request())->id(), Call(SubmitRun, Request())->id());
  request.mutable_spec()->add_selectors("nn.ReLU");
  EXPECT_THAT(Call(SubmitRun, request).status().message(), HasSubstr("was used for run"));
}

TEST_F(QueueTest, RefusesBadRequests) {
  v1::SubmitRunRequest request = Request();
  request.mutable_spec()->add_selectors("missing.py");
  EXPECT_THAT(Call(SubmitRun, request).status().message(), HasSubstr("not in the run's bundle"));
  request = Request();
  (*request.mutable_spec()->mutable_options()->mutable_sizes())["rows"] = 3;
  EXPECT_THAT(Read(Start(1, request)).message(), HasSubstr("unknown size 'rows'"));
}

TEST_F(QueueTest, RefusesMoreJobsThanARunHasRoomFor) {
  const auto fan_out = [](int room) {
    return FanOut(Request().spec(), 0, Discovered(10), {"cpu"}, room).status();
  };
  EXPECT_TRUE(fan_out(10).ok());
  EXPECT_THAT(fan_out(9).message(), HasSubstr("jobs; split it"));
}

TEST_F(QueueTest, RunsShareASlotByTimeAndNotByJobs) {
  const std::string slow = Start(20), quick = Start(500);
  std::map<std::string, double> seconds;
  v1::WorkRequest ask = From("a");
  ask.set_want(1);
  while (seconds[slow] + seconds[quick] < 300) {
    const v1::WorkResponse response = Call(Work, ask).value();
    v1::JobOutcome outcome = Passing(response.leases(0));
    const double taken = response.run() == slow ? 20 : 1;
    outcome.mutable_results(0)->set_seconds(taken);
    seconds[response.run()] += taken;
    now_ += absl::Seconds(taken);
    Report(From("a"), response.leases(0), outcome);
  }
  EXPECT_NEAR(seconds[quick], seconds[slow], 60);
}

TEST_F(QueueTest, ServesARunBehindManyThatTheWorkerCannotTake) {
  v1::SubmitRunRequest elsewhere = Request();
  (*elsewhere.mutable_spec()->mutable_worker_labels())["rack"] = "b";
  for (int i = 0; i < 10; ++i) Call(SubmitRun, elsewhere).value();
  Start(1);
  EXPECT_EQ(Take(From("a")).size(), 1);
}

TEST_F(QueueTest, WhatTookLongestLastTimeGoesFirst) {
  const auto order = [&](const std::map<std::string, double>& seconds) {
    Start(4);
    std::string subjects;
    for (const Lease& lease : Take(From("a"), 4)) {
      const std::string& subject = lease.job().subject();
      v1::JobOutcome outcome = Passing(lease);
      if (seconds.contains(subject)) outcome.mutable_results(0)->set_seconds(seconds.at(subject));
      Report(From("a"), lease, outcome);
      subjects += subject;
    }
    return subjects;
  };
  EXPECT_EQ(order({{"1", 5}, {"3", 9}}), "0123");
  EXPECT_EQ(order({{"1", 5}}), "3102");
  EXPECT_EQ(order({}), "1023");
}

TEST_F(QueueTest, RoutesByTheStartOfPyTorchsBuild) {
  const auto taken = [&](const char* wanted) {
    v1::SubmitRunRequest request = Request();
    (*request.mutable_spec()->mutable_worker_labels())["torch"] = wanted;
    Call(SubmitRun, request).value();
    v1::WorkRequest worker = From("a");
    worker.mutable_worker()->set_torch_build("2.11.0+cu130");
    return !Take(worker).empty();
  };
  for (const char* wanted : {"2", "2.11", "2.11.0+cu130"}) EXPECT_TRUE(taken(wanted)) << wanted;
  for (const char* wanted : {"2.1", "2.11.0+cpu", "2.12"}) EXPECT_FALSE(taken(wanted)) << wanted;
}

TEST_F(QueueTest, OnlyWorkersWithTheLabelsTakeARunAndExclusionsMakeNoJob) {
  v1::SubmitRunRequest request = Request();
  request.mutable_spec()->add_exclusions()->add_subjects("[01]");
  EXPECT_EQ(Read(Start(3, request)).jobs(), 1 + 1);
  Take(From("a"));
  (*request.mutable_spec()->mutable_worker_labels())["gpu"] = "h100";
  const std::string id = Call(SubmitRun, request).value().id();
  EXPECT_TRUE(Take(From("a")).empty());
  EXPECT_EQ(Read(id).message(), "waiting for a worker with gpu=h100");
  v1::WorkRequest labelled = From("b");
  (*labelled.mutable_worker()->mutable_labels())["gpu"] = "h100";
  EXPECT_EQ(Take(labelled).size(), 1);
}

}  // namespace
}  // namespace gradgate
