#include "engine/timing/timer.h"

#include <algorithm>
#include <utility>

#include "engine/boundary/errors.h"
#include "engine/evaluation/binding.h"
#include "engine/timing/mismatch.h"
#include "engine/timing/peak_memory.h"
#include "engine/timing/value_changes.h"

namespace gradgate::timing {
namespace {

// With several sets, a subject cannot gain from remembering the address of its last inputs.
constexpr int kInputSets = 3;
// For the inputs of one sample on a GPU. Past this, calls share them.
constexpr double kMaxDistinctBytes = 1 << 30;

Tensors Copies(Tensors tensors) {
  for (Tensor& tensor : tensors) {
    if (tensor.defined()) tensor = tensor.detach().clone();
  }
  return tensors;
}

bool Rotates(const Input& input) { return input.origin == Input::Origin::kDrawn && !input.pinned; }

// Finite differences move these too. Parameters stay, since a subject may rightly keep what it has
// computed from them.
bool Varies(const Input& input) {
  return input.differentiable && !input.pinned && input.origin != Input::Origin::kParameter;
}

// Whether every value between an element and zero is in the input's domain.
bool Free(const Input& input) {
  return input.origin == Input::Origin::kDrawn && input.bounds.low <= 0 && input.bounds.high >= 0;
}

// Whether `bound` starts with the very inputs of `built`, and so Bind has at most added captured
// tensors. The function as it was built then does the same work, with no wrapper to time.
bool KeepsInputs(const Instance& bound, const Instance& built) {
  return std::equal(built.inputs.begin(), built.inputs.end(), bound.inputs.begin(),
                    [](const Input& a, const Input& b) { return a.value == b.value; });
}

}  // namespace

Timer::Timer(Framework& framework, const Case& timed, const Setting& setting)
    : device_(setting.device), stopwatch_(setting.device) {
  const Instance built = Build(framework, timed, setting);
  subject_ = Bind(built, CallContextFor(framework, setting, counts_), /*check_captured=*/true);
  const Instance& called = KeepsInputs(subject_->instance(), built) ? built : subject_->instance();
  const Signature& signature = subject_->signature();
  const CallFacts& facts = subject_->facts();
  cotangents_ = Unwrap(signature.Cotangents(random_.Signed(subject_->y().size(), 1)));
  calls_ = std::make_unique<TimedCalls>(called.function, cotangents_, facts.reentrant);
  arguments_ = called.inputs.size();
  for (size_t i = 0; i < arguments_; ++i) {
    // Batch norm updates its buffers without counting it as a write.
    if (!input(i).pinned && (facts.written[i] || input(i).origin == Input::Origin::kBuffer)) {
      written_.push_back(i);
    }
  }

  values_ = Unwrap(signature.Values(subject_->x()));
  unseen_ = Shifted(values_, kInputSets);
  expected_.outputs = Copies(Unwrap(subject_->caller().Forward(Wrap(Copies(unseen_))).outputs));
  if (has_backward()) {
    expected_.gradients = Copies(Guarded<DerivativeRaised>(
        [&] { return SeededCall(v1::PHASE_BACKWARD, Prepare(Copies(unseen_))).gradients; }));
  }
  Relocate();
}

void Timer::Relocate() {
  for (size_t i = 0; i < values_.size(); ++i) {
    if (!input(i).pinned && !Rotates(input(i))) values_[i] = values_[i].detach().clone();
  }
  // The old sets are freed last, so their memory goes to whichever side relocates next.
  std::vector<Inputs> moved(kInputSets);
  for (int set = 0; set < kInputSets; ++set) moved[set] = Prepare(Shifted(values_, set));
  rotation_ = std::move(moved);
}

Tensors Timer::Shifted(Tensors values, int64_t shift) const {
  const GradMode off(false);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!Rotates(input(i))) continue;
    values[i] = Tensor(Torch("empty_like")({values[i]})).copy_(values[i].roll(shift));
  }
  return values;
}

Timer::Inputs Timer::Prepare(Tensors values) {
  Call call = subject_->caller().Prepare(Wrap(std::move(values)));
  call.arguments.resize(arguments_);
  return {Unwrap(call.arguments), Unwrap(call.leaves)};
}

Timer::Inputs Timer::ForOneCall(Inputs inputs) const {
  for (const size_t i : written_) inputs.arguments[i] = inputs.arguments[i].clone();
  return inputs;
}

TimedCalls::Results Timer::SeededCall(v1::Phase phase, const Inputs& inputs) {
  subject_->framework().Seed(device_, subject_->options().calls.seed);
  return calls_->Call(phase, ForOneCall(inputs));
}

// A write between two calls would be a launch of its own, so each call has its inputs beforehand.
std::vector<Timer::Inputs> Timer::DistinctInputs(int calls) {
  const double bytes = sizeof(double) * static_cast<double>(subject_->x().size() + 1);
  std::vector<Inputs> sets(
      std::min(calls, std::max(kInputSets, static_cast<int>(kMaxDistinctBytes / bytes))));
  for (Inputs& set : sets) {
    Tensors values = values_;
    const GradMode off(false);
    for (size_t i = 0; i < arguments_; ++i) {
      if (Varies(input(i))) values[i] = Varied(values[i], Free(input(i)), random_);
    }
    const GradMode on(true);
    set = Prepare(std::move(values));
  }
  return sets;
}

double Timer::Sample(v1::Phase phase, int calls, bool cold) {
  const std::vector<Inputs> distinct =
      device_.is_cpu() ? std::vector<Inputs>() : DistinctInputs(calls);
  const std::vector<Inputs>& sets = device_.is_cpu() ? rotation_ : distinct;
  std::vector<Inputs> inputs(calls);
  ValueChanges changes(random_);
  for (int n = 0; n < calls; ++n) {
    inputs[n] = ForOneCall(sets[next_++ % sets.size()]);
    if (!device_.is_cpu()) continue;
    changes.BeginCall();
    for (size_t i = 0; i < arguments_; ++i) {
      if (Varies(input(i))) changes.Add(inputs[n].arguments[i], Free(input(i)));
    }
    for (const Tensor& cotangent : phase == v1::PHASE_FORWARD ? Tensors() : cotangents_) {
      if (cotangent.defined()) changes.Add(cotangent, true);
    }
  }
  double seconds = 0;
  calls_->Run(phase, inputs, [&](const py::Objects& ready) {
    stopwatch_.Start(cold);
    // Each result is freed at once, as in a training loop, so the next call gets warm memory.
    for (const py::Object& call : ready) {
      changes.ApplyNext();
      call();
    }
    seconds = stopwatch_.Stop();
  });
  return seconds / calls;
}

std::string Timer::Inspect(v1::Timing& timing) {
  const v1::Phase phase = timing.phase();
  stopwatch_.ReportClocks(timing);
  const Instance& instance = subject_->instance();
  const auto work = [&](double forward, double backward) -> double {
    if (phase == v1::PHASE_FORWARD) return forward;
    if (phase == v1::PHASE_BACKWARD) return backward;
    return forward > 0 && backward > 0 ? forward + backward : 0;
  };
  timing.set_flops_per_second(work(instance.flops, instance.backward_flops));
  timing.set_bytes_per_second(work(instance.bytes, instance.backward_bytes));
  calls_->Run(phase, {ForOneCall(rotation_.front())}, [&](const py::Objects& ready) {
    timing.set_peak_memory_bytes(PeakMemory(device_, ready.front()));
  });
  return Verify(phase);
}

std::string Timer::Verify(v1::Phase phase) {
  // New values at addresses that the subject has seen, which a cache keyed on pointers gets wrong.
  const Inputs& inputs = rotation_.front();
  const auto fill = [&](const Tensors& values) {
    const GradMode off(false);
    for (size_t i = 0; i < arguments_; ++i) {
      if (Rotates(input(i))) inputs.arguments[i].copy_(values[i]);
    }
  };
  const Tensors usual = Copies(inputs.arguments);
  fill(unseen_);
  const TimedCalls::Results timed = SeededCall(phase, inputs);

  std::string mismatch = MismatchWithUntimed("output", timed.outputs, expected_.outputs);
  if (mismatch.empty() && phase != v1::PHASE_FORWARD) {
    mismatch = MismatchWithUntimed("gradient", timed.gradients, expected_.gradients);
  }
  fill(usual);
  return mismatch;
}

}  // namespace gradgate::timing
