// One case, built and ready to have its forward, its backward, or both together timed. It only
// takes the samples that it is asked for; the worker decides which. Needs the GIL. Use it only on
// the thread that made it.
//
// Calls rotate through several sets of inputs, and no two see the same values. Whatever a call
// needs beforehand (copies of inputs that it writes to and, for backward, the graph and the
// upstream gradient) is made off the clock.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/evaluation/evaluator.h"
#include "engine/timing/stopwatch.h"
#include "engine/timing/timed_calls.h"
#include "proto/run.pb.h"

namespace gradgate::timing {

// The constructor may throw what errors.h lists. The methods let the subject's errors through.
class Timer {
 public:
  // `framework` must be PyTorch's. Throws BuildRaised or ForwardRaised if the case refuses the
  // setting.
  Timer(Framework& framework, const Case& timed, const Setting& setting);

  bool has_backward() const { return subject_->facts().carries_gradient; }
  const Device& device() const { return device_; }
  Stopwatch& stopwatch() { return stopwatch_; }

  // The seconds for one of `calls` calls.
  double Sample(v1::Phase phase, int calls, bool cold = false);

  // Moves the inputs to other memory. Their addresses can change a call's speed by a tenth, so
  // they must vary within a measurement.
  void Relocate();

  // Sets the peak memory, clocks and work of `timing`: its rates as if a call took one second.
  // Returns what is wrong with the results of a timed call, or nothing.
  std::string Inspect(v1::Timing& timing);

 private:
  using Inputs = TimedCalls::Inputs;

  const Input& input(size_t index) const { return subject_->instance().inputs[index]; }
  // `values`, with the elements of the drawn ones moved along by `shift` places.
  Tensors Shifted(Tensors values, int64_t shift) const;
  Inputs Prepare(Tensors values);
  // The same, with new copies of the arguments that a call writes to.
  Inputs ForOneCall(Inputs inputs) const;
  std::vector<Inputs> DistinctInputs(int calls);
  TimedCalls::Results SeededCall(v1::Phase phase, const Inputs& inputs);
  std::string Verify(v1::Phase phase);

  const Device device_;
  Stopwatch stopwatch_;
  CallCounts counts_;
  std::unique_ptr<Evaluator> subject_;
  std::unique_ptr<TimedCalls> calls_;
  // How many of the inputs `calls_` takes, and which of those it writes to.
  size_t arguments_ = 0;
  std::vector<size_t> written_;
  Tensors values_;
  std::vector<Inputs> rotation_;
  size_t next_ = 0;
  // Values that no sample has seen, and their results from before the first sample.
  Tensors unseen_;
  TimedCalls::Results expected_;
  Tensors cotangents_;
  numeric::Random random_{0};
};

}  // namespace gradgate::timing
