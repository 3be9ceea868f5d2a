#include "engine/timing/active_timings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "engine/boundary/errors.h"
#include "engine/timing/contention.h"
#include "engine/timing/timer.h"

namespace gradgate::timing {
namespace {

// Moving the inputs leaves the caches cold, so it is done only before a block of many samples.
constexpr int kSamplesWorthRelocating = 12;

void Fail(std::string_view message, v1::Result& result) {
  result.set_verdict(v1::VERDICT_FAIL);
  result.set_message(Tail(message));
}

void WhileTimed(const Device& device, v1::Result& result, const std::function<void()>& body) {
  if (device.is_cuda()) py::Import("torch.cuda", "set_device")({device});
  try {
    Guarded<Raised>(std::cref(body));
  } catch (const Raised& error) {
    Fail(absl::StrCat("raises while it is timed: ", error.what()), result);
  }
}

int Threads() { return static_cast<int>(Torch("get_num_threads")().AsInt()); }

void UseThreads(int threads) {
  if (Threads() != threads) Torch("set_num_threads")({threads});
}

}  // namespace

ActiveTimings::ActiveTimings(Framework& framework) : framework_(framework) {}
ActiveTimings::~ActiveTimings() = default;

void ActiveTimings::Prepare(int side, const Case& timed, const Setting& setting,
                            const v1::Options& options, v1::Result& result) {
  if (usual_threads_ == 0) usual_threads_ = Threads();
  UseThreads(std::max(1, options.threads()));
  std::unique_ptr<Timer>& timer = timers_.at(side);
  timer.reset();
  try {
    timer = std::make_unique<Timer>(framework_, timed, setting);
  } catch (const DerivativeRaised& error) {
    return Fail(absl::StrCat("backward raises: ", error.what()), result);
  }
  settings_.at(side) = py::Import("gradgate._settings", "read")();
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

Timer& ActiveTimings::At(int side) const {
  if (!timers_.at(side)) throw std::logic_error("the executor was replaced while it was timing");
  return *timers_.at(side);
}

Timer& ActiveTimings::Enter(int side) const {
  if (timers_[0] && timers_[1] &&
      py::Import("operator", "ne")({settings_[0], settings_[1]}).AsBool())
    py::Import("gradgate._settings", "restore")({settings_.at(side)});
  return At(side);
}

void ActiveTimings::Sample(const v1::ExecutorRequest::Sample& request, v1::ExecutorReply& reply,
                           v1::Result& result) {
  WhileTimed(At(request.sides(0)).device(), result, [&] {
    for (const std::unique_ptr<Timer>& timer : timers_) {
      if (timer && request.sides_size() >= kSamplesWorthRelocating) timer->Relocate();
    }
    ContentionGauge gauge;
    if (request.gauge()) gauge.Read();
    for (int i = 0; i < request.sides_size(); ++i) {
      Timer& timer = Enter(request.sides(i));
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

void ActiveTimings::Inspect(const v1::ExecutorRequest::Inspect& request, v1::Result& result) {
  Timer& timer = Enter(request.side());
  v1::Timing& timing = *result.add_timings();
  timing.set_phase(request.phase());
  result.set_verdict(v1::VERDICT_PASS);
  WhileTimed(timer.device(), result, [&] {
    const std::string mismatch = timer.Inspect(timing);
    if (!mismatch.empty()) Fail(mismatch, result);
  });
}

void ActiveTimings::Release() {
  timers_ = {};
  if (usual_threads_ != 0) UseThreads(std::exchange(usual_threads_, 0));
}

}  // namespace gradgate::timing
