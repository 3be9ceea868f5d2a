// Binds a subject's calls to their arguments in advance, so that making one costs no more than a
// Python call. python/gradgate/_timing.py is its Python side. Needs the GIL.
#pragma once

#include <functional>
#include <vector>

#include "engine/pytorch/torch_array.h"
#include "proto/run.pb.h"

namespace gradgate::timing {

class TimedCalls {
 public:
  struct Inputs {
    Tensors arguments;
    // The tensors whose gradients backward computes.
    Tensors leaves;
  };
  struct Results {
    Tensors outputs;
    // Empty after a forward alone.
    Tensors gradients;
  };

  // `reentrant` is as in GraphFacts.
  TimedCalls(const Function& function, const Tensors& cotangents, bool reentrant);

  // Hands `use` one Python callable for each of `inputs`, to be called once and with no arguments.
  // For backward alone, the forward calls have been made already. Python's garbage collector is
  // paused meanwhile. What `use` or the subject throws comes out as py::Error.
  void Run(v1::Phase phase, const std::vector<Inputs>& inputs,
           const std::function<void(const py::Objects&)>& use) const;

  // Makes one such call, and returns its results.
  Results Call(v1::Phase phase, const Inputs& inputs) const;

 private:
  py::Object timed_;
};

}  // namespace gradgate::timing
