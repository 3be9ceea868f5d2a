// One case, built and ready to have its forward, its backward, or both together timed. It only
// takes the samples that it is asked for; sampling.h decides which. Not thread-safe.
//
// Calls rotate through several sets of inputs. Whatever a call needs beforehand (copies of inputs
// that it writes to and, for backward, the graph and the upstream gradient) is made off the clock.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proto/run.pb.h"
#include "engine/checks/stage.h"
#include "engine/timing/stopwatch.h"

namespace gradgate::timing {

// All that calls the subject may throw what errors.h lists, and Sample and Inspect anything.
class Timer {
 public:
  // `timed` must outlive this. Throws BuildRaised or ForwardRaised if it refuses the setting.
  Timer(const Case& timed, const Setting& setting);

  bool has_backward() { return subject().carries_gradient(); }
  at::Device device() const { return stage_.setting().device; }
  Stopwatch& stopwatch() { return stopwatch_; }

  // The seconds for one of `calls` calls.
  double Sample(v1::Phase phase, int calls, bool cold = false);

  // Moves the inputs to other memory. Where they lie can change a call's speed by a tenth, so that
  // must vary within a measurement.
  void Relocate();

  // Sets the peak memory, clocks and work of `timing`: its rates as if a call took one second.
  // Returns what is wrong with the results of a timed call, or nothing.
  std::string Inspect(v1::Timing& timing);

 private:
  // A call's arguments, with its outputs and gradients once it has them.
  struct Pass {
    const Evaluator::Call* inputs = nullptr;
    // Empty unless the call writes to some.
    Tensors own_arguments;
    Tensors outputs, gradients;

    const Tensors& arguments() const {
      return own_arguments.empty() ? inputs->arguments : own_arguments;
    }
  };

  Evaluator& subject() { return point_.subject(); }
  // `values`, with the drawn ones moved along by `shift` places.
  Tensors Shifted(Tensors values, int64_t shift);
  Pass Ready(v1::Phase phase, const Evaluator::Call& inputs);
  void Perform(v1::Phase phase, Pass& pass, bool keep);
  double Time(v1::Phase phase, std::vector<Pass>& passes, bool cold, bool keep);
  std::string Verify(v1::Phase phase);

  const Case& case_;
  Stage stage_;
  Point point_;
  Stopwatch stopwatch_;
  Tensors cotangents_;
  // Values that no sample has seen, and their results from before the first sample.
  Tensors unseen_, expected_outputs_, expected_gradients_;
  Tensors values_;
  std::vector<Evaluator::Call> rotation_;
  size_t next_ = 0;
  std::vector<size_t> written_;
  bool reference_checked_ = false;
};

}  // namespace gradgate::timing
