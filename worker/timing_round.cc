#include "worker/timing_round.h"

#include <sched.h>

#include <chrono>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "common/outcome.h"
#include "common/status_macros.h"
#include "worker/device_lock.h"

namespace gradgate {
namespace {

double SteadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A status that is not OK means that `round_.failure` is set.
class RoundRunner {
 public:
  explicit RoundRunner(const RoundPlan& plan)
      : plan_(plan), sides_(static_cast<int>(plan.cases.size())) {
    round_.results.resize(sides_);
  }

  Round Run() && {
    MeasureAllPhases().IgnoreError();
    v1::ExecutorRequest release;
    release.set_release(true);
    for (const TimedCase& timed : plan_.cases) {
      if (!timed.executor->supervisor().ready()) continue;
      timed.executor->Ask(release, timed.executor->timeout());
    }
    return std::move(round_);
  }

 private:
  absl::Status MeasureAllPhases() {
    for (const TimedCase& timed : plan_.cases) timed.executor->Launch();
    for (const TimedCase& timed : plan_.cases) {
      round_.failure = timed.executor->Load(timed.task.subject());
      if (round_.failure) return absl::AbortedError("");
    }
    deadline_ = absl::Now() + sides_ * plan_.cases.front().executor->timeout();
    for (int i = 0; i < sides_; ++i) {
      RETURN_IF_ERROR(Prepare(plan_.baseline_first ? sides_ - 1 - i : i));
    }
    for (const v1::Phase phase :
         {v1::PHASE_FORWARD, v1::PHASE_BACKWARD, v1::PHASE_FORWARD_BACKWARD}) {
      std::vector<int> sides;
      for (int side = 0; side < sides_; ++side) {
        if (FindTiming(prepared_[side], phase) != nullptr) sides.push_back(side);
      }
      if (sides.empty() || sides.front() != 0) continue;
      if (plan_.phases.empty() || plan_.phases.contains(phase)) {
        RETURN_IF_ERROR(Measure(phase, static_cast<int>(sides.size())));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::ExecutorReply> Ask(int side, const v1::ExecutorRequest& request) {
    const TimedCase& timed = plan_.cases[side];
    const absl::Duration left = absl::Ceil(deadline_ - absl::Now(), absl::Seconds(1));
    Supervisor::Answer answer = timed.executor->Ask(request, left);
    if (auto* failure = std::get_if<v1::Result>(&answer)) {
      round_.failure = *failure;
      return absl::AbortedError("");
    }
    auto& reply = std::get<v1::ExecutorReply>(answer);
    for (const v1::Result& result : reply.outcome().results()) {
      if (result.verdict() != v1::VERDICT_PASS) round_.failure = result;
    }
    // The supervisor limits each request, but many short ones can also exceed the deadline.
    if (!round_.failure && absl::Now() > deadline_) {
      round_.failure.emplace().set_verdict(v1::VERDICT_TIMEOUT);
      round_.failure->set_message("its samples took longer than --timeout allows");
    }
    if (round_.failure) return absl::AbortedError("");
    return std::move(reply);
  }

  absl::Status Prepare(int side) {
    v1::ExecutorRequest request;
    v1::ExecutorRequest::Prepare& prepare = *request.mutable_prepare();
    *prepare.mutable_task() = plan_.cases[side].task;
    prepare.set_side(side);
    if (side == 1) *prepare.mutable_sizes() = plan_.baseline_first.value_or(prepared_[0].sizes());
    ASSIGN_OR_RETURN(const v1::ExecutorReply reply, Ask(side, request));
    round_.results[side] = prepared_[side] = reply.outcome().results(0);
    round_.results[side].clear_timings();
    return absl::OkStatus();
  }

  absl::Status Measure(v1::Phase phase, int sides) {
    timing::Rule rule = plan_.rule;
    rule.sides = sides;
    if (measures_contention()) rule.quiet = LoadQuietContention();
    ASSIGN_OR_RETURN(const timing::Samples samples, Collect(rule, phase, false));
    if (measures_contention()) SaveQuietContention(samples.quiet);
    if (sides == 2) round_.ratios[phase] = timing::Ratio(samples, rule.z);
    for (int side = 0; side < sides; ++side) {
      v1::ExecutorRequest request;
      request.mutable_inspect()->set_phase(phase);
      request.mutable_inspect()->set_side(side);
      ASSIGN_OR_RETURN(const v1::ExecutorReply reply, Ask(side, request));
      v1::Timing& timing = *round_.results[side].add_timings() =
          reply.outcome().results(0).timings(0);
      timing::Summarise(samples, side, timing);
      timing.set_flops_per_second(timing.flops_per_second() / timing.median_seconds());
      timing.set_bytes_per_second(timing.bytes_per_second() / timing.median_seconds());
    }
    if (sides_ > 1 || on_cpu()) return absl::OkStatus();
    rule.single_calls = true;
    ASSIGN_OR_RETURN(const timing::Samples cold, Collect(rule, phase, true));
    timing::Summarise(cold, 0, *round_.results[0].mutable_timings()->rbegin()->mutable_cold());
    return absl::OkStatus();
  }

  absl::StatusOr<timing::Samples> Collect(const timing::Rule& rule, v1::Phase phase, bool cold) {
    // Pin both processes to one core, since cores differ in speed from moment to moment.
    const bool pinned = plan_.two_processes() && plan_.threads == 1 && on_cpu();
    const auto pin = [&](int core) {
      if (!pinned) return;
      for (const TimedCase& timed : plan_.cases) timed.executor->supervisor().PinToCore(core);
    };
    pin(sched_getcpu());
    const absl::Cleanup unpin = [&] { pin(-1); };
    return timing::Collect(
        rule, [&](const std::vector<timing::Turn>& turns) { return Take(turns, phase, cold); },
        SteadySeconds);
  }

  absl::StatusOr<timing::Block> Take(const std::vector<timing::Turn>& turns, v1::Phase phase,
                                     bool cold) {
    const bool two_processes = plan_.two_processes();
    timing::Block block;
    std::vector<double>& seconds = block.seconds;
    while (seconds.size() < turns.size()) {
      const int side = turns[seconds.size()].side;
      v1::ExecutorRequest request;
      v1::ExecutorRequest::Sample& sample = *request.mutable_sample();
      sample.set_phase(phase);
      sample.set_cold(cold);
      sample.set_rewarm(two_processes);
      sample.set_gauge(measures_contention());
      for (size_t i = seconds.size(); i < (two_processes ? seconds.size() + 1 : turns.size());
           ++i) {
        sample.add_sides(turns[i].side);
        sample.add_calls(turns[i].calls);
      }
      // The other process's idle OpenMP threads would spin on the cores that this one needs.
      const auto signal_other = [&](int signal) {
        if (two_processes && plan_.threads > 1)
          plan_.cases[1 - side].executor->supervisor().Signal(signal);
      };
      signal_other(SIGSTOP);
      const absl::Cleanup resume = [&] { signal_other(SIGCONT); };
      ASSIGN_OR_RETURN(const v1::ExecutorReply reply, Ask(side, request));
      seconds.insert(seconds.end(), reply.sample_seconds().begin(), reply.sample_seconds().end());
      block.contention = reply.contention();
    }
    return block;
  }

  bool on_cpu() const { return plan_.cases.front().task.device() == "cpu"; }
  // Contention cancels out of a ratio, and several threads would measure contention with each
  // other.
  bool measures_contention() const { return on_cpu() && sides_ == 1 && plan_.threads == 1; }

  const RoundPlan& plan_;
  const int sides_;
  std::array<v1::Result, 2> prepared_;
  absl::Time deadline_;
  Round round_;
};

}  // namespace

Round TimeRound(const RoundPlan& plan) { return RoundRunner(plan).Run(); }

}  // namespace gradgate
