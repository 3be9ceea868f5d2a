#include "worker/timing/timer.h"

#include <c10/core/impl/VirtualGuardImpl.h>

#include <chrono>

#include "absl/strings/str_cat.h"
#include "proto/text.h"
#include "worker/checks/check_case.h"
#include "worker/checks/stage.h"
#include "worker/subjects/errors.h"
#include "worker/timing/sampling.h"

namespace gradgate {
namespace {

using Clock = std::chrono::steady_clock;

// Calls are batched into samples this long, against which reading the clock costs nothing.
constexpr double kSampleSeconds = 0.5e-3;
constexpr int kMaxBatch = 256;
constexpr int kWarmUps = 3;

class Timer {
 public:
  Timer(Evaluator& subject, at::Device device)
      : subject_(subject),
        device_(device),
        call_(subject.Prepare(subject.Values(subject.x()))),
        cotangents_(
            subject.Cotangents(numeric::Random(0).Signed(TotalSize(subject.outputs()), 1))) {}

  v1::Timing Measure(v1::Phase phase) {
    double each = 0;
    for (int i = 0; i < kWarmUps; ++i) each = Sample(phase, 1);
    const int batch = static_cast<int>(std::clamp<double>(kSampleSeconds / each, 1, kMaxBatch));
    std::vector<double> samples;
    for (const Clock::time_point start = Clock::now(); !Enough(samples, SecondsSince(start));) {
      samples.push_back(Sample(phase, batch));
    }
    const Summary summary = Summarise(samples);
    v1::Timing timing;
    timing.set_phase(phase);
    timing.set_median_seconds(summary.median);
    timing.set_spread_seconds(summary.spread);
    timing.mutable_sample_seconds()->Add(samples.begin(), samples.end());
    return timing;
  }

 private:
  static double SecondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  void Synchronise() const {
    if (!device_.is_cpu())
      c10::impl::VirtualGuardImpl(device_.type()).synchronizeDevice(device_.index());
  }

  // Seconds for each of `batch` calls.
  double Sample(v1::Phase phase, int batch) {
    const Function& function = subject_.instance().function;
    std::vector<Tensors> arguments(batch, call_.arguments), outputs(batch);
    for (int n = 0; n < batch; ++n) {
      for (const size_t i : subject_.varied()) {
        if (subject_.writes_to(i)) arguments[n][i] = arguments[n][i].clone();
      }
      if (phase == v1::PHASE_BACKWARD) outputs[n] = function(arguments[n]);
    }
    Synchronise();
    const Clock::time_point start = Clock::now();
    for (int n = 0; n < batch; ++n) {
      const Tensors results =
          phase == v1::PHASE_BACKWARD ? std::move(outputs[n]) : function(arguments[n]);
      if (phase != v1::PHASE_FORWARD)
        subject_.pull_back()(results, cotangents_, call_.leaves, Graph::kFree);
    }
    Synchronise();
    return SecondsSince(start) / batch;
  }

  Evaluator& subject_;
  const at::Device device_;
  const Evaluator::Call call_;
  const Tensors cotangents_;
};

}  // namespace

void TimeCase(const Case& timed, const Setting& setting, v1::Result& result) {
  Stage stage(timed, setting, false, true);
  std::optional<Point> point;
  try {
    point.emplace(stage.PointAt(setting.sizes, Probe::kDeclared));
  } catch (const Raised& error) {
    return ExplainRefusal(timed, setting, error, result);
  }
  try {
    Timer timer(point->subject(), setting.device);
    for (const v1::Phase phase :
         {v1::PHASE_FORWARD, v1::PHASE_BACKWARD, v1::PHASE_FORWARD_BACKWARD}) {
      if (phase == v1::PHASE_FORWARD || point->subject().carries_gradient())
        *result.add_timings() = timer.Measure(phase);
    }
    result.set_verdict(v1::VERDICT_PASS);
  } catch (const std::exception& error) {
    result.set_verdict(v1::VERDICT_FAIL);
    result.set_message(Tail(absl::StrCat("raises while it is timed: ", Describe(error))));
  }
}

}  // namespace gradgate
