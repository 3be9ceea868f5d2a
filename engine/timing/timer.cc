#include "engine/timing/timer.h"

#include <ATen/ops/empty_like.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/checks/flat.h"
#include "engine/boundary/errors.h"
#include "engine/boundary/generators.h"
#include "engine/timing/peak_memory.h"

namespace gradgate::timing {
namespace {

constexpr int kInputSets = 3;
// A timed call may differ from an untimed one by the order of its sums, and from the reference by
// all its rounding. These catch stale and unwritten results; `gradgate check` judges accuracy.
constexpr double kLeastTolerance = 1e-3;
constexpr double kToleranceInEpsilons = 8;
constexpr double kReferenceTolerance = 0.25;

Tensors Copies(const Tensors& tensors) {
  Tensors copies;
  for (const at::Tensor& tensor : tensors) {
    copies.push_back(tensor.defined() ? tensor.detach().clone() : tensor);
  }
  return copies;
}

// The norm of the difference over that of `expected`, across all tensors, so that one that is
// rounding noise alone does not count. Infinite if their shapes differ.
double Distance(const Tensors& actual, const Tensors& expected) {
  const auto same_shape = [](const at::Tensor& a, const at::Tensor& b) {
    return a.defined() == b.defined() && (!a.defined() || a.sizes() == b.sizes());
  };
  if (!std::ranges::equal(actual, expected, same_shape)) return HUGE_VAL;
  const auto wide = [](const at::Tensor& tensor) {
    const at::ScalarType type = tensor.is_complex() ? at::kComplexDouble : at::kDouble;
    return tensor.detach().to_dense().to(type).nan_to_num(0, 0, 0);
  };
  double difference = 0, size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!actual[i].defined()) continue;
    const at::Tensor wanted = wide(expected[i]);
    const at::Tensor found = wide(actual[i]).to(wanted.device());
    difference = std::hypot(difference, found.sub(wanted).norm().item<double>());
    size = std::hypot(size, wanted.norm().item<double>());
  }
  return difference == 0 ? 0 : difference / size;
}

double Tolerance(const Tensors& tensors) {
  double tolerance = kLeastTolerance;
  for (const at::Tensor& tensor : tensors) {
    if (!tensor.defined() || !Inexact(tensor)) continue;
    tolerance = std::max(tolerance, kToleranceInEpsilons * FormatOf(tensor.scalar_type()).epsilon);
  }
  return tolerance;
}

std::string Complaint(const char* what, const char* from, double distance, double tolerance) {
  if (distance <= tolerance) return "";
  return absl::StrFormat(
      "the %s of a timed call differs from %s by %.2g of its size; it may be cached, unwritten, or "
      "changed by an earlier call",
      what, from, distance);
}

bool Rotates(const Input& input) { return input.origin == Input::Origin::kDrawn && !input.pinned; }

}  // namespace

Timer::Timer(const Case& timed, const Setting& setting)
    : case_(timed),
      stage_(timed, setting, false, true),
      point_(stage_.PointAt(setting.sizes, Probe::kDeclared)),
      stopwatch_(setting.device),
      cotangents_(
          subject().Cotangents(numeric::Random(0).Signed(TotalSize(subject().outputs()), 1))) {
  values_ = subject().Values(subject().x());
  unseen_ = Shifted(values_, kInputSets);
  const Evaluator::Call untimed = subject().Forward(Copies(unseen_));
  expected_outputs_ = Copies(untimed.outputs);
  if (has_backward()) expected_gradients_ = Copies(subject().Backward(untimed, cotangents_));

  Relocate();
  for (size_t i = 0; i < values_.size(); ++i) {
    const Input& input = subject().instance().inputs[i];
    // Batch norm updates its buffers without counting it as a write.
    if (!input.pinned && (subject().writes_to(i) || input.origin == Input::Origin::kBuffer)) {
      written_.push_back(i);
    }
  }
}

void Timer::Relocate() {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Input& input = subject().instance().inputs[i];
    if (!input.pinned && !Rotates(input)) values_[i] = values_[i].detach().clone();
  }
  // The old sets are freed last, and so pass to whichever side relocates next.
  std::vector<Evaluator::Call> moved(kInputSets);
  for (int set = 0; set < kInputSets; ++set) moved[set] = subject().Prepare(Shifted(values_, set));
  rotation_ = std::move(moved);
}

Tensors Timer::Shifted(Tensors values, int64_t shift) {
  const c10::AutoGradMode off(false);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!Rotates(subject().instance().inputs[i])) continue;
    values[i] = at::empty_like(values[i]).copy_(values[i].roll(shift));
  }
  return values;
}

Timer::Pass Timer::Ready(v1::Phase phase, const Evaluator::Call& inputs) {
  Pass pass{.inputs = &inputs};
  if (!written_.empty()) pass.own_arguments = inputs.arguments;
  for (const size_t i : written_) pass.own_arguments[i] = inputs.arguments[i].clone();
  if (phase == v1::PHASE_BACKWARD) pass.outputs = subject().instance().function(pass.arguments());
  return pass;
}

void Timer::Perform(v1::Phase phase, Pass& pass, bool keep) {
  if (phase != v1::PHASE_BACKWARD) pass.outputs = subject().instance().function(pass.arguments());
  if (phase != v1::PHASE_FORWARD) {
    pass.gradients =
        subject().pull_back()(pass.outputs, cotangents_, pass.inputs->leaves, Graph::kFree);
  }
  // Freed at once, as in a training loop, so that the next call gets the same warm memory.
  if (keep) return;
  pass.outputs = Tensors();
  pass.gradients = Tensors();
}

double Timer::Time(v1::Phase phase, std::vector<Pass>& passes, bool cold, bool keep) {
  stopwatch_.Start(cold);
  for (Pass& pass : passes) Perform(phase, pass, keep);
  return stopwatch_.Stop() / static_cast<double>(passes.size());
}

double Timer::Sample(v1::Phase phase, int calls, bool cold) {
  std::vector<Pass> passes(calls);
  for (Pass& pass : passes) pass = Ready(phase, rotation_[next_++ % rotation_.size()]);
  return Time(phase, passes, cold, false);
}

std::string Timer::Inspect(v1::Timing& timing) {
  const v1::Phase phase = timing.phase();
  stopwatch_.ReportClocks(timing);
  const Instance& instance = subject().instance();
  const auto work = [&](double forward, double backward) -> double {
    if (phase == v1::PHASE_FORWARD) return forward;
    if (phase == v1::PHASE_BACKWARD) return backward;
    return forward > 0 && backward > 0 ? forward + backward : 0;
  };
  timing.set_flops_per_second(work(instance.flops, instance.backward_flops));
  timing.set_bytes_per_second(work(instance.bytes, instance.backward_bytes));
  Pass pass = Ready(phase, rotation_.front());
  timing.set_peak_memory_bytes(PeakMemory(device(), [&] { Perform(phase, pass, false); }));
  return Verify(phase);
}

std::string Timer::Verify(v1::Phase phase) {
  // New values at addresses that the subject has seen, which a cache keyed on pointers gets wrong.
  const Evaluator::Call& inputs = rotation_.front();
  const auto fill = [&](const Tensors& values) {
    const c10::AutoGradMode off(false);
    for (size_t i = 0; i < values.size(); ++i) {
      if (Rotates(subject().instance().inputs[i])) inputs.arguments[i].copy_(values[i]);
    }
  };
  const Tensors usual = Copies(inputs.arguments);
  fill(unseen_);
  SeedGenerators(device(), subject().options().seed);
  std::vector<Pass> passes = {Ready(phase, inputs)};
  Time(phase, passes, false, true);
  const Pass& timed = passes.front();

  const char* untimed = "that of an untimed one on the same values";
  std::string complaint = Complaint("output", untimed, Distance(timed.outputs, expected_outputs_),
                                    Tolerance(expected_outputs_));
  if (complaint.empty() && phase != v1::PHASE_FORWARD) {
    complaint = Complaint("gradient", untimed, Distance(timed.gradients, expected_gradients_),
                          Tolerance(expected_gradients_));
  }
  const Function& reference = subject().instance().reference;
  if (complaint.empty() && reference && !subject().random() && case_.known_issues.empty() &&
      !std::exchange(reference_checked_, true)) {
    try {
      const Tensors wanted = Guarded<Raised>([&] { return reference(Copies(unseen_)); });
      complaint = Complaint("output", "the reference's", Distance(timed.outputs, wanted),
                            kReferenceTolerance);
    } catch (const Raised&) {  // NOLINT(bugprone-empty-catch): it may refuse this dtype or size.
    }
  }
  fill(usual);
  return complaint;
}

}  // namespace gradgate::timing
