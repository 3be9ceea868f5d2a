// A queue on a store of its own, with a clock that only the test moves.
#pragma once

#include <gtest/gtest.h>

#include "common/secrets.h"
#include "common/verdicts.h"
#include "server/queue/leases.h"
#include "server/queue/maintenance.h"
#include "server/queue/runs.h"
#include "server/store/jobs.h"
#include "server/store/schema.h"
#include "server/store/store.h"
#include "tests/server/stores.h"

namespace gradgate {

inline LeaseHolder HolderOf(const v1::WorkRequest& request) {
  return LeaseHolder::Of("0", request.worker());
}

inline absl::StatusOr<v1::WorkResponse> Work(Transaction& store, const v1::WorkRequest& request,
                                             absl::Time now) {
  return WorkAs(HolderOf(request), store, request, now);
}

class QueueTest : public ::testing::Test {
 protected:
  using Lease = v1::WorkResponse::Lease;

  explicit QueueTest(std::string url = NewStore()) : url_(std::move(url)) {
    EXPECT_EQ(Migrate(*database_), absl::OkStatus());
  }

  template <typename Handler, typename Request>
  auto Call(Handler handler, const Request& request) {
    return database_->Compute(Database::Access::kWrite,
                              [&](Transaction& store) { return handler(store, request, now_); });
  }

  static v1::WorkRequest From(const std::string& worker,
                              const std::vector<std::string>& devices = {"cpu"}) {
    v1::WorkRequest request;
    request.mutable_worker()->set_id(worker);
    request.mutable_worker()->mutable_devices()->Add(devices.begin(), devices.end());
    return request;
  }

  std::vector<Lease> Take(v1::WorkRequest request, int want = 1) {
    request.set_want(want);
    const v1::WorkResponse response = Call(Work, request).value();
    return {response.leases().begin(), response.leases().end()};
  }

  static void AddReport(v1::WorkRequest& request, const Lease& lease,
                        const v1::JobOutcome& outcome) {
    v1::WorkRequest::Report& report = *request.add_reports();
    *report.mutable_attempt() = lease.attempt();
    *report.mutable_outcome() = outcome;
  }

  void Report(v1::WorkRequest request, const Lease& lease, const v1::JobOutcome& outcome) {
    AddReport(request, lease, outcome);
    EXPECT_EQ(Call(Work, request).status(), absl::OkStatus());
  }

  void Disconnect(const v1::WorkRequest& request) {
    const absl::Status status =
        database_->Transact(Database::Access::kWrite, [&](Transaction& store) {
          maintenance_->OnDisconnect(store, HolderOf(request), now_);
          return absl::OkStatus();
        });
    EXPECT_EQ(status, absl::OkStatus());
  }

  std::vector<db::QueueDepth> Depths() {
    return database_
        ->Compute(Database::Access::kRead,
                  [](Transaction& store) {
                    return absl::StatusOr<std::vector<db::QueueDepth>>(db::QueueDepths(store));
                  })
        .value();
  }

  static v1::JobOutcome Passing(const Lease& lease) {
    v1::JobOutcome outcome;
    *outcome.add_results() =
        ResultOf(TaskOf(lease.job(), "default", v1::MODE_TRAIN), v1::VERDICT_PASS, "");
    return outcome;
  }

  static v1::SubmitRunRequest Request() {
    v1::SubmitRunRequest request;
    request.mutable_spec()->add_selectors("*");
    request.mutable_spec()->add_dtypes(v1::DTYPE_FLOAT64);
    request.mutable_spec()->mutable_options()->set_action(v1::ACTION_CHECK);
    return request;
  }

  // Subjects named 0, 1, ...
  static v1::JobOutcome Discovered(int subjects) {
    v1::JobOutcome discovery;
    for (int i = 0; i < subjects; ++i) {
      v1::Subject& subject = *discovery.add_subjects();
      subject.set_name(std::to_string(i));
      subject.add_cases("default");
    }
    return discovery;
  }

  // Submits a run and answers its discovery.
  std::string Start(int subjects, const v1::SubmitRunRequest& request = Request()) {
    std::string id = Call(SubmitRun, request).value().id();
    v1::WorkRequest finder = From("finder");
    finder.mutable_worker()->set_pool(request.spec().pool());
    Report(finder, Take(finder).at(0), Discovered(subjects));
    return id;
  }

  v1::Run Read(const std::string& id) {
    v1::WatchRunRequest request;
    request.set_run(id);
    return Call(ReadRun, request).value().run();
  }

  void Pass(absl::Duration time) {
    for (const absl::Time end = now_ + time; now_ < end;) {
      now_ += absl::Seconds(1);
      EXPECT_EQ(maintenance_->Tick(now_).status(), absl::OkStatus());
    }
  }

  const std::string url_;
  std::unique_ptr<Database> database_ = OpenDatabase(url_).value();
  std::unique_ptr<Maintenance> maintenance_ = std::make_unique<Maintenance>(*database_);
  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
};

}  // namespace gradgate
