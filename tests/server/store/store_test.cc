// What both engines must do alike, and copies between them.
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <latch>
#include <set>
#include <sstream>
#include <thread>

#include "server/schedule/schedules.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

using Access = Database::Access;
using ::testing::HasSubstr;
using ::testing::Not;

class StoreTest : public QueueTest {
 protected:
  absl::Status Execute(std::string_view sql) {
    return database_->Transact(Access::kWrite, [&](Transaction& store) {
      store.Run(sql, {});
      return absl::OkStatus();
    });
  }

  // Every row of every table, in no order.
  static std::multiset<std::string> Contents(const std::string& url) {
    std::multiset<std::string> rows;
    const auto print = [](const Value& cell) {
      return absl::StrCat(cell.storage().index(), ":", cell.Int(), cell.Real(), cell.Text(),
                          cell.Bytes(), " ");
    };
    EXPECT_TRUE(OpenDatabase(url)
                    .value()
                    ->Transact(Access::kRead,
                               [&](Transaction& store) {
                                 for (const std::string& table : TablesOf(1)) {
                                   store.Scan("SELECT * FROM " + table, [&](const Row& row) {
                                     std::string line = table;
                                     for (const Value& cell : row) line += print(cell);
                                     rows.insert(line);
                                   });
                                 }
                                 return absl::OkStatus();
                               })
                    .ok());
    return rows;
  }
};

TEST_F(StoreTest, AFailureRollsBackAllAndSpoilsNothingLater) {
  const absl::Status status = database_->Transact(Access::kWrite, [](Transaction& store) {
    store.Run("INSERT INTO mutes VALUES ('a', 1, '')", {});
    store.Run("INSERT INTO mutes VALUES ('a', 2, '')", {});
    EXPECT_TRUE(store.Run("SELECT 1", {}).empty());
    return absl::OkStatus();
  });
  EXPECT_TRUE(absl::IsInternal(status)) << status;
  EXPECT_TRUE(Execute("INSERT INTO mutes VALUES ('a', 3, '')").ok());
}

TEST_F(StoreTest, AnyNameOrNumberThatAWorkerReportsIsKept) {
  const std::string id = Start(1);
  const Lease lease = Take(From("'; DROP TABLE jobs; -- $1")).at(0);
  v1::JobOutcome outcome = Passing(lease);
  v1::Result& result = *outcome.mutable_results(0);
  std::string name("a\0b", 3);
  while (name.size() < 20'000) name += RandomId() + "é";
  result.set_subject(name);
  result.set_case_(name);
  result.set_device(name);
  result.set_seconds(INFINITY);
  result.add_timings()->set_median_seconds(1);
  result.add_checks()->set_kind(v1::CHECK_GRADIENT);
  result.mutable_checks(0)->set_error(INFINITY);
  Report(From("'; DROP TABLE jobs; -- $1"), lease, outcome);
  EXPECT_EQ(Read(id).results(0).subject(), name);
}

TEST_F(StoreTest, ACopyThroughTheOtherEngineIsExactAndGoesOn) {
  const std::string id = Start(200);
  for (const Lease& lease : Take(From("a"), 150)) Report(From("a"), lease, Passing(lease));
  const Lease held = Take(From("a")).at(0);
  const std::string backup = NewFile(), restored = NewStore();
  EXPECT_EQ(CopyStore(url_, backup).value(), 1);
  EXPECT_EQ(CopyStore(backup, restored).value(), 1);
  EXPECT_GT(Contents(url_).size(), 200);
  EXPECT_EQ(Contents(restored), Contents(url_));
  EXPECT_THAT(CopyStore(backup, restored).status().message(), HasSubstr("has been used already"));
  EXPECT_TRUE(absl::IsNotFound(CopyStore(NewFile(), NewStore()).status()));

  maintenance_.reset();
  database_ = OpenDatabase(restored).value();
  ASSERT_TRUE(Migrate(*database_).ok());
  Report(From("a"), held, Passing(held));
  for (const Lease& lease : Take(From("a"), 100)) Report(From("a"), lease, Passing(lease));
  EXPECT_EQ(Read(id).results_size(), 200);
  EXPECT_EQ(Read(Start(2)).jobs(), 3);
}

TEST_F(StoreTest, ANewerReleasesStoreIsRefusedUntouched) {
  Start(3);
  ASSERT_TRUE(Execute("INSERT INTO migrations VALUES (1000)").ok());
  maintenance_.reset();
  database_.reset();
  const auto bytes = [&] { return (std::ostringstream() << std::ifstream(url_).rdbuf()).str(); };
  const std::pair before(Contents(url_), bytes());
  EXPECT_THAT(Migrate(*OpenDatabase(url_).value()).message(), HasSubstr("from a newer gradgate"));
  EXPECT_THAT(CopyStore(url_, NewFile()).status().message(), HasSubstr("from a newer gradgate"));
  EXPECT_TRUE(std::pair(Contents(url_), bytes()) == before);
}

TEST_F(StoreTest, CoordinatorsThatRaceLeaseEachJobOnce) {
  const std::string id = Start(300);
  std::vector<std::future<int>> leased;
  for (const char* name : {"a", "b", "c", "d"}) {
    leased.push_back(std::async(std::launch::async, [&, name] {
      const auto own = OpenDatabase(url_).value();
      const auto call = [&](const v1::WorkRequest& request) {
        return own
            ->Compute(AccessFor(request),
                      [&](Transaction& store) { return Work(store, request, now_); })
            .value();
      };
      v1::WorkRequest ask = From(name);
      ask.set_want(3);
      for (int count = 0;;) {
        const v1::WorkResponse response = call(ask);
        if (response.leases().empty()) return count;
        count += response.leases_size();
        v1::WorkRequest tell = From(name);
        for (const Lease& lease : response.leases()) AddReport(tell, lease, Passing(lease));
        call(tell);
      }
    }));
  }
  int total = 0;
  for (std::future<int>& count : leased) total += count.get();
  EXPECT_EQ(total, 300);
  EXPECT_EQ(Read(id).results_size(), 300);
  EXPECT_EQ(Read(id).state(), v1::STATE_FINISHED);
}

TEST_F(StoreTest, SchedulersThatRaceFireOnce) {
  v1::ScheduleRequest request;
  request.mutable_add()->set_name("nightly");
  request.mutable_add()->set_cron("0 2 * * *");
  request.mutable_add()->set_repository("somewhere");
  Call(EditSchedules, request).value();
  // All have seen it due before any fires.
  std::latch fetching(3);
  const auto fire = [&] {
    const auto own = OpenDatabase(url_).value();
    const auto checkout = [&](const v1::Schedule&) {
      fetching.arrive_and_wait();
      return Request().spec();
    };
    EXPECT_TRUE(Scheduler(*own, "", checkout, [&] { return now_ + absl::Hours(24); }).Tick().ok());
  };
  {
    const std::jthread a(fire), b(fire), c(fire);
  }
  EXPECT_EQ(Call(ListRuns, v1::ListRunsRequest())->runs_size(), 1);
}

class PostgresTest : public StoreTest {};

TEST_F(PostgresTest, SkipsLockedJobsTellsOfWritesAndConnectsAgain) {
  Start(2);
  const auto other = OpenDatabase(url_).value();
  v1::WorkRequest ask = From("a");
  ask.set_want(1);
  const auto first = other->Compute(Access::kLease, [&](Transaction& store) {
    auto response = Work(store, ask, now_);
    EXPECT_EQ(Take(From("b"), 2).at(0).job().subject(), "1");
    return response;
  });
  EXPECT_EQ(first->leases(0).job().subject(), "0");

  std::atomic<int> notices = 0;
  other->Listen([&] { ++notices; });
  const auto await_notice = [&] {
    notices = 0;
    for (int tries = 0; notices == 0 && tries < 1000; ++tries) {
      EXPECT_TRUE(Execute("DELETE FROM mutes").ok());
      absl::SleepFor(absl::Milliseconds(20));
    }
    EXPECT_GT(notices, 0);
  };
  await_notice();
  ASSERT_TRUE(Execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                      "WHERE application_name = 'gradgate' AND pid <> pg_backend_pid()")
                  .ok());
  await_notice();
  other->Listen(nullptr);
  EXPECT_TRUE(Migrate(*other).ok());
}

TEST(StoreUrl, NoErrorRepeatsAPassword) {
  for (const char* url : {"postgresql://me:hunter2@/db?host=/no/such/folder",
                          "postgresql://me:hunter2%zz@/db?host=/no/such/folder",
                          "postgresql://me:a@hunter2@localhost/db",
                          "postgresql://me:hunter2/a@b/db", "mysql://me:hunter2@localhost/db"}) {
    const absl::Status status = OpenDatabase(url).status();
    EXPECT_FALSE(status.ok());
    EXPECT_THAT(status.message(), Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace gradgate
