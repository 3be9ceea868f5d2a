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

constexpr double kSteadyClockUnit = 1e-9;

double SteadySeconds() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<double>(now.count()) * kSteadyClockUnit;
}

// A status that is not OK means that `round_.failure` is set.
class Referee {
 public:
  explicit Referee(const RoundPlan& plan)
      : plan_(plan), sides_(static_cast<int>(plan.contenders.size())) {
    round_.results.resize(sides_);
  }

  Round Run() && {
    Conduct().IgnoreError();
    v1::ExecutorRequest release;
    release.set_release(true);
    for (const Contender& contender : plan_.contenders) {
      if (!contender.supervisor().warm()) continue;
      contender.executors->Ask(contender.host, release, contender.executors->timeout());
    }
    return std::move(round_);
  }

 private:
  absl::Status Conduct() {
    for (const Contender& contender : plan_.contenders) {
      round_.failure = contender.executors->Load(contender.host, contender.task.subject());
      if (round_.failure) return absl::AbortedError("");
    }
    deadline_ = absl::Now() + sides_ * plan_.contenders.front().executors->timeout();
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
    const Contender& contender = plan_.contenders[side];
    const absl::Duration left = absl::Ceil(deadline_ - absl::Now(), absl::Seconds(1));
    Supervisor::Answer answer = contender.executors->Ask(contender.host, request, left);
    if (auto* failure = std::get_if<v1::Result>(&answer)) {
      round_.failure = *failure;
      return absl::AbortedError("");
    }
    auto& reply = std::get<v1::ExecutorReply>(answer);
    for (const v1::Result& result : reply.outcome().results()) {
      if (result.verdict() != v1::VERDICT_PASS) round_.failure = result;
    }
    // No one request may have been slow enough for the supervisor to notice.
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
    *prepare.mutable_task() = plan_.contenders[side].task;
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
    if (gauged()) rule.quiet = RecallQuietCore();
    ASSIGN_OR_RETURN(const timing::Samples samples, Collect(rule, phase, false));
    if (gauged()) RememberQuietCore(samples.quiet);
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
    // Two processes get one core between them, since cores differ in speed from moment to moment.
    const bool confined = plan_.two_processes() && plan_.threads == 1 && on_cpu();
    const auto confine = [&](int core) {
      if (!confined) return;
      for (const Contender& contender : plan_.contenders) contender.supervisor().Confine(core);
    };
    confine(sched_getcpu());
    const absl::Cleanup set_free = [&] { confine(-1); };
    return timing::Collect(
        rule, [&](const std::vector<timing::Turn>& turns) { return Take(turns, phase, cold); },
        SteadySeconds);
  }

  absl::StatusOr<timing::Block> Take(const std::vector<timing::Turn>& turns, v1::Phase phase,
                                     bool cold) {
    const bool apart = plan_.two_processes();
    timing::Block block;
    std::vector<double>& seconds = block.seconds;
    while (seconds.size() < turns.size()) {
      const int side = turns[seconds.size()].side;
      v1::ExecutorRequest request;
      v1::ExecutorRequest::Sample& sample = *request.mutable_sample();
      sample.set_phase(phase);
      sample.set_cold(cold);
      sample.set_rewarm(apart);
      sample.set_gauge(gauged());
      for (size_t i = seconds.size(); i < (apart ? seconds.size() + 1 : turns.size()); ++i) {
        sample.add_sides(turns[i].side);
        sample.add_calls(turns[i].calls);
      }
      // The other process's idle OpenMP threads would spin on the cores that this one needs.
      const auto signal_other = [&](int signal) {
        if (apart && plan_.threads > 1) plan_.contenders[1 - side].supervisor().Signal(signal);
      };
      signal_other(SIGSTOP);
      const absl::Cleanup resume = [&] { signal_other(SIGCONT); };
      ASSIGN_OR_RETURN(const v1::ExecutorReply reply, Ask(side, request));
      seconds.insert(seconds.end(), reply.sample_seconds().begin(), reply.sample_seconds().end());
      block.contention = reply.contention();
    }
    return block;
  }

  bool on_cpu() const { return plan_.contenders.front().task.device() == "cpu"; }
  // In turns contention cancels, and several threads may contend with each other.
  bool gauged() const { return on_cpu() && sides_ == 1 && plan_.threads == 1; }

  const RoundPlan& plan_;
  const int sides_;
  std::array<v1::Result, 2> prepared_;
  absl::Time deadline_;
  Round round_;
};

}  // namespace

Round TimeRound(const RoundPlan& plan) { return Referee(plan).Run(); }

}  // namespace gradgate
