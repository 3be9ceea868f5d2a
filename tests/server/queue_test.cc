#include <gmock/gmock.h>

#include <random>
#include <set>

#include "server/roster.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

const absl::Duration kPastLease = kLease + absl::Seconds(2);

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
    Pass(kLease / 2);
    EXPECT_EQ(Call(Work, beat)->revoked_size(), 0);
  }
  EXPECT_EQ(Call(CancelRun, cancel)->state(), v1::STATE_CANCELLED);
  EXPECT_EQ(Call(Work, beat)->revoked_size(), 1);
}

TEST_F(QueueTest, DowntimeExpiresNoLease) {
  Start(1);
  Take(From("a"));
  now_ += absl::Hours(1);
  Pass(kLease / 2);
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
}

TEST_F(QueueTest, RefusesBadRequests) {
  v1::SubmitRunRequest request = Request();
  request.mutable_spec()->add_selectors("missing.py");
  EXPECT_THAT(Call(SubmitRun, request).status().message(), HasSubstr("not in the run's bundle"));
  request = Request();
  (*request.mutable_spec()->mutable_options()->mutable_sizes())["rows"] = 3;
  EXPECT_THAT(Read(Start(1, request)).message(), HasSubstr("unknown size 'rows'"));
}

TEST_F(QueueTest, RefusesAStoreFromANewerRelease) {
  ASSERT_TRUE(database_
                  ->Transact(Database::Access::kWrite,
                             [](Transaction& store) {
                               store.Run("INSERT INTO migrations VALUES (1000)", {});
                               return absl::OkStatus();
                             })
                  .ok());
  EXPECT_THAT(Migrate(*database_).message(), HasSubstr("from a newer gradgate"));
}

// Workers lease, report, repeat themselves, give jobs back and fall silent, in any order.
TEST_F(QueueTest, EveryJobGetsExactlyOneResultWhateverWorkersDo) {
  constexpr int kSubjects = 40;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const std::string id = Start(kSubjects);
    std::vector<Lease> seen;
    for (int step = 0; Read(id).state() == v1::STATE_RUNNING; ++step) {
      ASSERT_LT(step, 100'000) << "seed " << seed;
      v1::WorkRequest request = From(std::to_string(random() % 3));
      const unsigned choice = seen.empty() ? 0 : random() % 16;
      if (choice < 4) {
        for (const Lease& lease : Take(request, static_cast<int>(1 + random() % 4)))
          seen.push_back(lease);
        continue;
      }
      const Lease& lease = seen[seen.size() - 1 - random() % std::min<size_t>(seen.size(), 8)];
      if (choice < 12) Report(request, lease, Passing(lease));
      if (choice == 12) *request.add_held() = lease.attempt();
      if (choice == 13) *request.add_released() = lease.attempt();
      if (choice > 13) Pass(absl::Seconds(random() % 6));
      ASSERT_TRUE(Call(Work, request).ok());
    }
    const v1::Run run = Read(id);
    std::set<std::string> subjects;
    for (const v1::Result& result : run.results()) subjects.insert(result.subject());
    EXPECT_EQ(run.results_size(), kSubjects) << "seed " << seed;
    EXPECT_EQ(subjects.size(), kSubjects) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gradgate
