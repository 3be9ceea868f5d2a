// Comparisons with stored runs, schedules and retention, with made-up timings.
#include <gmock/gmock.h>

#include "common/outcome.h"
#include "server/regression/history.h"
#include "server/schedule/schedules.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

constexpr absl::Duration kDay = absl::Hours(24);

class SweepTest : public QueueTest {
 protected:
  // The fixture's clock starts at 08:00 UTC.
  SweepTest() { Schedule("def f(): pass"); }

  v1::SubmitRunRequest Bench(const std::string& code, const std::string& baseline = "") {
    v1::Chunk chunk;
    chunk.set_content(code);
    v1::SubmitRunRequest request;
    v1::RunSpec& spec = *request.mutable_spec();
    spec.add_selectors("cases.py");
    spec.set_baseline(baseline);
    spec.mutable_options()->set_action(v1::ACTION_BENCH);
    (*spec.mutable_bundle()->mutable_named())["cases.py"] = "cases.py";
    v1::Bundle::File& file = *spec.mutable_bundle()->add_files();
    file.set_path("cases.py");
    file.add_chunks(Call(PutChunk, chunk).value().digest());
    return request;
  }

  void Schedule(const std::string& code, const std::string& repository = "") {
    v1::ScheduleRequest request;
    request.set_replace(true);
    request.mutable_add()->set_name("nightly");
    request.mutable_add()->set_cron("0 2 * * *");
    request.mutable_add()->set_repository(repository);
    *request.mutable_add()->mutable_spec() = Bench(code).spec();
    Call(EditSchedules, request).value();
  }

  // A new scheduler each time, as after a restart. Returns the schedule's last run.
  std::string Tick() {
    const auto checkout = [](const v1::Schedule& schedule) {
      return absl::UnavailableError("no such ref in " + schedule.repository());
    };
    EXPECT_TRUE(Scheduler(*database_, "", checkout, [this] { return now_; }).Tick().ok());
    return Call(EditSchedules, v1::ScheduleRequest())->schedules(0).last_run().id();
  }

  // Answers a discovery, and each timing job with the next of `seconds`. A job that has the
  // baseline's files gets `in_turns`.
  void Serve(std::vector<double> seconds, v1::Change in_turns = v1::CHANGE_UNSPECIFIED) {
    for (auto next = seconds.begin(); next != seconds.end();) {
      const Lease lease = Take(From("a")).at(0);
      v1::JobOutcome outcome = Passing(lease);
      v1::Result& result = *outcome.mutable_results(0);
      result.set_worker("a");
      result.mutable_fingerprint()->set_cpu(cpu_);
      if (lease.job().subject().empty()) {
        outcome.clear_results();
        outcome.add_subjects()->set_name("cases.py::f");
        outcome.mutable_subjects(0)->add_cases("default");
      } else {
        v1::Timing& timing = *result.add_timings();
        timing.set_phase(v1::PHASE_FORWARD);
        timing.set_median_seconds(*next);
        timing.set_throttled(crowded_);
        timing.set_contention(contention_);
        timing.set_low_seconds(*next);
        timing.set_high_seconds(*next++);
      }
      if (lease.job().has_baseline_bundle()) {
        v1::Comparison& comparison = *result.add_comparisons() =
            ComparisonOf(result, result.timings(0));
        comparison.set_change(in_turns);
        comparison.set_interleaved(true);
      }
      Report(From("a"), lease, outcome);
    }
  }

  v1::Run Run(const v1::SubmitRunRequest& request, const std::vector<double>& seconds,
              v1::Change in_turns = v1::CHANGE_UNSPECIFIED) {
    const std::string id = Call(SubmitRun, request).value().id();
    Serve(seconds, in_turns);
    return Read(id);
  }

  v1::Run Night(const std::vector<double>& seconds) {
    now_ += kDay;
    const std::string id = Tick();
    Serve(seconds);
    return Read(id);
  }

  bool Kept(const std::string& id) {
    v1::WatchRunRequest request;
    request.set_run(id);
    return Call(ReadRun, request).ok();
  }

  bool crowded_ = false;
  double contention_ = 1.4;
  std::string cpu_ = "one kind";
};

TEST_F(SweepTest, ASlowdownIsReportedOnlyOnceARerunHasConfirmedIt) {
  const std::string baseline = Run(Bench("a"), {1}).id();
  const v1::Run fluke = Run(Bench("a", baseline), {1.5, 1.01});
  EXPECT_EQ(fluke.comparisons(0).change(), v1::CHANGE_SAME);
  EXPECT_EQ(fluke.results_size(), 1);
  EXPECT_EQ(OutcomeOf(Run(Bench("a", baseline), {1.5, 1.5})), Outcome::kSlower);
  EXPECT_EQ(OutcomeOf(Run(Bench("a", baseline), {1.5, 0.5, 1.5, 0.5})), Outcome::kNoAnswer);
}

TEST_F(SweepTest, ABusyMachineConfirmsNoSlowdownThatItCouldExplain) {
  const std::string baseline = Run(Bench("a"), {1}).id();
  crowded_ = true;
  const v1::Run near = Run(Bench("a", baseline), {1.4, 1.4, 1.4, 1.4});
  EXPECT_EQ(near.comparisons(0).change(), v1::CHANGE_INCONCLUSIVE);
  EXPECT_EQ(near.comparisons(0).message(), "other programs kept the machine busy");
  EXPECT_EQ(Run(Bench("a", baseline), {5, 5}).comparisons(0).change(), v1::CHANGE_SLOWER);
}

TEST_F(SweepTest, ASharedCoreMakesNoChangeAndNoLastingBaseline) {
  const auto night = [&](double contention, const std::vector<double>& seconds) {
    contention_ = contention;
    return Night(seconds).comparisons(0).change();
  };
  night(2.2, {1.6});
  EXPECT_EQ(night(1.4, {1}), v1::CHANGE_NO_BASELINE);
  EXPECT_EQ(night(1.4, {1}), v1::CHANGE_SAME);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(night(2.2, {1.6, 1.6, 1.6, 1.6}), v1::CHANGE_INCONCLUSIVE);
  EXPECT_EQ(night(1.4, {1}), v1::CHANGE_SAME);
  const v1::Series series = Call(GetHistory, v1::HistoryRequest())->series(0);
  EXPECT_TRUE(series.shifts().empty());
  EXPECT_EQ(std::ranges::count_if(series.points(), &v1::Series::Point::disturbed), 3);
}

TEST_F(SweepTest, TheBaselinesOwnFilesTellSlowerCodeFromASlowerMachine) {
  const std::string baseline = Run(Bench("old"), {1}).id();
  const v1::Run code = Run(Bench("new", baseline), {1.5, 1.5, 1.5}, v1::CHANGE_SLOWER);
  EXPECT_EQ(OutcomeOf(code), Outcome::kSlower);
  EXPECT_TRUE(code.comparisons(0).interleaved());
  const v1::Run machine = Run(Bench("new", baseline), {1.5, 1.5, 1.5}, v1::CHANGE_SAME);
  EXPECT_EQ(machine.comparisons(0).change(), v1::CHANGE_INCONCLUSIVE);
}

TEST_F(SweepTest, UnlikeHardwareIsNotComparedAndIsNoPass) {
  const std::string baseline = Run(Bench("a"), {1}).id();
  cpu_ = "another kind";
  const v1::Run run = Run(Bench("a", baseline), {5});
  EXPECT_THAT(run.comparisons(0).message(), HasSubstr("unlike hardware"));
  EXPECT_EQ(OutcomeOf(run), Outcome::kNoAnswer);
}

TEST_F(SweepTest, ARerunIsKeptForItsWorkerAndCancellingKeepsTheResult) {
  v1::CancelRunRequest cancel;
  cancel.set_run(Run(Bench("a", Run(Bench("a"), {1}).id()), {2}).id());
  EXPECT_TRUE(Take(From("b")).empty());
  Call(CancelRun, cancel).value();
  EXPECT_EQ(Read(cancel.run()).comparisons(0).change(), v1::CHANGE_INCONCLUSIVE);
}

TEST_F(SweepTest, ASlowdownStaysUntilItIsMutedOrAccepted) {
  EXPECT_EQ(OutcomeOf(Night({1})), Outcome::kOk);
  EXPECT_EQ(OutcomeOf(Night({2, 2})), Outcome::kSlower);
  v1::MuteRequest mute;
  mute.set_subjects("cases.py");
  mute.set_seconds(1.5 * absl::ToDoubleSeconds(kDay));
  Call(SetMute, mute).value();
  EXPECT_EQ(OutcomeOf(Night({2, 2})), Outcome::kOk);
  const v1::Run again = Night({2, 2});
  EXPECT_EQ(OutcomeOf(again), Outcome::kSlower);
  v1::AcceptRequest accept;
  accept.set_run(again.id());
  EXPECT_EQ(Call(Accept, accept)->series(), 1);
  EXPECT_EQ(Night({2}).comparisons(0).change(), v1::CHANGE_SAME);
}

TEST_F(SweepTest, ADriftAddsUpAndASpeedUpMovesTheBaseline) {
  for (const double seconds : {1.0, 1.0, 1.0, 1.02, 1.04})
    EXPECT_EQ(OutcomeOf(Night({seconds})), Outcome::kOk);
  EXPECT_EQ(OutcomeOf(Night({1.08, 1.08})), Outcome::kSlower);
  EXPECT_EQ(Night({0.5, 0.5}).comparisons(0).change(), v1::CHANGE_FASTER);
  EXPECT_EQ(OutcomeOf(Night({1, 1})), Outcome::kSlower);
}

TEST_F(SweepTest, FiresOnceAcrossRestartsAndCatchesUpOnce) {
  EXPECT_EQ(Tick(), "");
  now_ += 10 * kDay;
  const std::string late = Tick();
  Serve({1});
  EXPECT_NE(late, "");
  EXPECT_EQ(Tick(), late);
  now_ += absl::Hours(18) - absl::Seconds(1);
  EXPECT_EQ(Tick(), late);
  now_ += absl::Seconds(1);
  EXPECT_NE(Tick(), late);
}

TEST_F(SweepTest, NeverOverlapsItselfAndYieldsToOtherRuns) {
  const std::string first = Night({}).id();
  now_ += 3 * kDay;
  EXPECT_EQ(Tick(), first);
  v1::ScheduleRequest trigger;
  trigger.set_trigger("nightly");
  EXPECT_THAT(Call(EditSchedules, trigger).status().message(), HasSubstr("still going"));
  EXPECT_EQ(Run(Bench("a"), {1}).state(), v1::STATE_FINISHED);
  EXPECT_EQ(Read(first).jobs_done(), 0);
  Serve({1});
  EXPECT_NE(Tick(), first);
}

TEST_F(SweepTest, AFailedCheckoutIsARefusedRun) {
  Schedule("", "repository");
  const v1::Run run = Night({});
  EXPECT_EQ(run.state(), v1::STATE_REFUSED);
  EXPECT_EQ(run.message(), "no such ref in repository");
}

TEST_F(SweepTest, ARepositorysCredentialsAreNeverShown) {
  for (const std::string credentials : {"token", "user:p@ss"}) {
    Schedule("", "https://" + credentials + "@example.com/a@b.git");
    EXPECT_EQ(Night({}).message(), "no such ref in https://example.com/a@b.git");
    EXPECT_EQ(Call(EditSchedules, v1::ScheduleRequest())->schedules(0).repository(),
              "https://example.com/a@b.git");
  }
}

TEST_F(SweepTest, RetentionDropsOldRunsListingsAndLooseChunksButNoBaselineInUse) {
  const std::string baseline = Night({1}).id();
  const std::string ordinary = Night({1}).id();
  const v1::Run own = Run(Bench("used once"), {1});
  const std::string named = Run(Bench("a"), {1}).id();
  v1::SubmitRunRequest list = Request();
  list.mutable_spec()->mutable_options()->set_action(v1::ACTION_LIST);
  const std::string listing = Start(1, list);
  Night({1});
  Pass(absl::Seconds(1));
  EXPECT_FALSE(Kept(listing));
  EXPECT_TRUE(Kept(ordinary));

  now_ += 80 * kDay;
  Run(Bench("a", named), {1});
  now_ += 20 * kDay;
  Pass(absl::Seconds(1));
  EXPECT_TRUE(Kept(baseline));
  EXPECT_TRUE(Kept(named));
  EXPECT_FALSE(Kept(ordinary));
  EXPECT_FALSE(Kept(own.id()));
  v1::Chunk chunk;
  chunk.set_digest(own.spec().bundle().files(0).chunks(0));
  EXPECT_FALSE(Call(GetChunk, chunk).ok());
  EXPECT_EQ(Night({1}).comparisons(0).baseline(), baseline);
}

TEST_F(SweepTest, OnlyWorkersWithTheLabelsTakeARunAndExclusionsMakeNoJob) {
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
