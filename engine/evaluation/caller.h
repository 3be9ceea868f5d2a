// Calls an instance on arrays so that equal values give equal results: the generators are seeded
// before each call. Every call may throw what errors.h lists. Not thread-safe.
#pragma once

#include <optional>
#include <vector>

#include "engine/evaluation/signature.h"

namespace gradgate {

// Counts the calls made for one case.
struct CallCounts {
  int64_t forward = 0;
  int64_t backward = 0;
  // Runs before each. May be empty.
  std::function<void()> before_call;
};

// What all the calls of one case share.
struct CallContext {
  Framework* framework = nullptr;
  CallCounts* counts = nullptr;
  uint64_t seed = 0;
  // The function is the checker's own version of the subject. Its derivatives throw TwinRaised.
  bool twin = false;
};

// What the first call of an instance showed.
struct CallFacts {
  // It drew from the framework's generators.
  bool random = false;
  // Some output requires grad.
  bool carries_gradient = false;
  // For each input, whether it was written to.
  std::vector<bool> written;
  // For each block of x, whether the graph reaches it; and whether only PyTorch's own operators sum
  // its gradient.
  std::vector<bool> reached, summed_by_pytorch;
  // Leaves that it used and was not given.
  Arrays captured;
  // As in GraphFacts.
  bool uses_older = false, refuses_backward = false, may_cast = false, reentrant = false;
};

// One call, with its graph.
struct Call {
  Arrays leaves;     // One for each block of x.
  Arrays arguments;  // One for each input, as the function got them.
  Arrays outputs;
};

class Caller {
 public:
  // `instance` and `signature` must outlive this.
  Caller(const Instance& instance, const Signature& signature, const CallContext& context);

  // Must come first. Finds the facts, and returns the outputs.
  Arrays FirstCall(Arrays values);
  const CallFacts& facts() const { return facts_; }

  // `values` has one array for each input, and the subject may write to them.
  Call Forward(Arrays values);
  // Forward in two steps, between which the arguments can be inspected. With `only`, that block
  // of x alone requires grad, and is the only leaf.
  Call Prepare(Arrays values, std::optional<size_t> only = {});
  // Each value of `draws` gives other random numbers.
  void Complete(Call& call, uint64_t draws = 0);
  // See Instance::holding_cuts.
  std::unique_ptr<Scope> HoldCuts(Arrays values);
  // As in inference: grad mode is off, and no input requires grad.
  Arrays ForwardWithoutGrad(Arrays values);

  // The gradients of the call's leaves.
  Arrays PullBack(const Call& call, const Arrays& cotangents, Backward backward = Backward::kFree);
  // `tangents` has one for each input. See Framework::PushForward.
  Pushed PushForward(Arrays values, const Arrays& tangents, bool nestable);

 private:
  void Pin(Arrays& values) const;
  void Count(int64_t& calls) const;
  Arrays Invoke(const Arrays& arguments, uint64_t draws = 0);
  template <typename Body>
  auto Differentiate(Body body) const;
  void RequireSameShapes(const Arrays& outputs) const;

  const Instance& instance_;
  const Signature& signature_;
  const CallContext context_;
  Framework& framework_;
  CallFacts facts_;
};

// Whether one of `arrays` is the very tensor `array`.
bool Contains(const Arrays& arrays, const ArrayPtr& array);

}  // namespace gradgate
