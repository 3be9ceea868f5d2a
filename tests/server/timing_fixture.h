// A queue with a nightly schedule, and a worker that reports made-up timings.
#pragma once

#include "common/outcome.h"
#include "server/regression/history.h"
#include "server/schedule/schedules.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {

inline constexpr absl::Duration kDay = absl::Hours(24);

class TimingTest : public QueueTest {
 protected:
  // The fixture's clock starts at 08:00 UTC.
  TimingTest() { Schedule("def f(): pass"); }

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
  // baseline's files gets `interleaved`.
  void Serve(std::vector<double> seconds, v1::Change interleaved = v1::CHANGE_UNSPECIFIED) {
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
        timing.set_throttled(throttled_);
        timing.set_contention(contention_);
        timing.set_low_seconds(*next);
        timing.set_high_seconds(*next++);
      }
      if (lease.job().has_baseline_bundle()) {
        v1::Comparison& comparison = *result.add_comparisons() =
            ComparisonOf(result, result.timings(0));
        comparison.set_change(interleaved);
        comparison.set_interleaved(true);
      }
      Report(From("a"), lease, outcome);
    }
  }

  v1::Run Run(const v1::SubmitRunRequest& request, const std::vector<double>& seconds,
              v1::Change interleaved = v1::CHANGE_UNSPECIFIED) {
    const std::string id = Call(SubmitRun, request).value().id();
    Serve(seconds, interleaved);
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

  bool throttled_ = false;
  double contention_ = 1.4;
  std::string cpu_ = "one kind";
};

}  // namespace gradgate
