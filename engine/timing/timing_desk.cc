#include "engine/timing/timing_desk.h"

#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "engine/checks/check_case.h"
#include "engine/boundary/errors.h"
#include "engine/timing/contention.h"
#include "engine/timing/timer.h"

namespace gradgate::timing {
namespace {

// Moving the inputs leaves the caches cold, which only a block of many samples can absorb.
constexpr int kSamplesWorthRelocating = 12;

void Fail(std::string_view message, v1::Result& result) {
  result.set_verdict(v1::VERDICT_FAIL);
  result.set_message(Tail(message));
}

void WhileTimed(at::Device device, v1::Result& result, const std::function<void()>& body) {
  const c10::DeviceGuard on_device(device);
  try {
    Guarded<Raised>(std::cref(body));
  } catch (const Raised& error) {
    Fail(absl::StrCat("raises while it is timed: ", error.what()), result);
  }
}

void UseThreads(int threads) {
  if (at::get_num_threads() != threads) at::set_num_threads(threads);
}

}  // namespace

TimingDesk::TimingDesk() = default;
TimingDesk::~TimingDesk() = default;

void TimingDesk::Prepare(int side, const Case& timed, const Setting& setting,
                         const v1::Options& options, v1::Result& result) {
  if (usual_threads_ == 0) usual_threads_ = at::get_num_threads();
  UseThreads(std::max(1, options.threads()));
  std::unique_ptr<Timer>& timer = timers_.at(side);
  timer.reset();
  try {
    timer = std::make_unique<Timer>(timed, setting);
  } catch (const DerivativeRaised& error) {
    return Fail(absl::StrCat("backward raises: ", error.what()), result);
  } catch (const Raised& error) {
    return ExplainRefusal(timed, setting, error, result);
  }
  for (const v1::Phase phase :
       {v1::PHASE_FORWARD, v1::PHASE_BACKWARD, v1::PHASE_FORWARD_BACKWARD}) {
    const bool wanted = options.phases().empty() || std::ranges::count(options.phases(), phase) > 0;
    if (wanted && (phase == v1::PHASE_FORWARD || timer->has_backward())) {
      result.add_timings()->set_phase(phase);
    }
  }
  result.set_verdict(result.timings().empty() ? v1::VERDICT_SKIPPED : v1::VERDICT_PASS);
  if (result.timings().empty()) result.set_message("it has no backward to time");
}

Timer& TimingDesk::At(int side) const {
  if (!timers_.at(side)) throw std::logic_error("the executor was replaced while it was timing");
  return *timers_.at(side);
}

void TimingDesk::Sample(const v1::ExecutorRequest::Sample& request, v1::ExecutorReply& reply,
                        v1::Result& result) {
  WhileTimed(At(request.sides(0)).device(), result, [&] {
    for (const std::unique_ptr<Timer>& timer : timers_) {
      if (timer && request.sides_size() >= kSamplesWorthRelocating) timer->Relocate();
    }
    ContentionGauge gauge;
    if (request.gauge()) gauge.Read();
    for (int i = 0; i < request.sides_size(); ++i) {
      Timer& timer = At(request.sides(i));
      if (request.rewarm()) timer.Sample(request.phase(), 1);
      reply.add_sample_seconds(timer.Sample(request.phase(), request.calls(i), request.cold()));
      if (request.gauge()) gauge.Read();
    }
    if (request.gauge()) reply.set_contention(gauge.Mean());
    for (const std::unique_ptr<Timer>& timer : timers_) {
      if (timer) timer->stopwatch().WatchClocks();
    }
  });
}

void TimingDesk::Inspect(const v1::ExecutorRequest::Inspect& request, v1::Result& result) {
  Timer& timer = At(request.side());
  v1::Timing& timing = *result.add_timings();
  timing.set_phase(request.phase());
  result.set_verdict(v1::VERDICT_PASS);
  WhileTimed(timer.device(), result, [&] {
    const std::string complaint = timer.Inspect(timing);
    if (!complaint.empty()) Fail(complaint, result);
  });
}

void TimingDesk::Release() {
  timers_ = {};
  if (usual_threads_ != 0) UseThreads(std::exchange(usual_threads_, 0));
}

v1::Fingerprint FingerprintOf(at::Device device) { return Stopwatch(device).Fingerprint(); }

}  // namespace gradgate::timing
