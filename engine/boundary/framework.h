// All that the checks ask of the framework, besides what Array and Case offer. engine/pytorch
// implements it, and the checks' unit tests have a fake. Not thread-safe.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/boundary/array.h"

namespace gradgate {

// It may throw, draw from the framework's generators, and write to its arguments. It must keep no
// other state that changes its results.
using Function = std::function<Arrays(const Arrays&)>;

enum class Backward {
  // Frees the graph.
  kFree,
  kRetain,
  // Retains the graph, and records the gradients' own.
  kDifferentiable,
};

struct Pushed {
  Arrays outputs;
  // Null where none comes out.
  Arrays tangents;
};

// What the autograd graph behind some outputs shows.
struct GraphFacts {
  // The leaves that only new nodes use. A leaf that an older node uses too has already had its
  // effect on some tensor, and cannot be varied.
  Arrays leaves;
  // The leaves to which a custom Function hands a gradient that no later node has to sum.
  Arrays custom_leaves;
  // The outputs depend on a tensor that requires grad and was computed before the call.
  bool uses_older = false;
  // A node refuses to be differentiated, as once_differentiable's does. Asking for the gradient of
  // chosen inputs skips such a node without an error.
  bool refuses_backward = false;
  // There is a cast, or a custom Function, which may hide one.
  bool may_cast = false;
  // Re-entrant checkpointing is used, which only PullBackIntoLeaves can go through.
  bool reentrant = false;
  // TorchScript has fused some nodes. Their backward drops tangents without an error.
  bool scripted = false;
};

// What some code did. Unlike its time, this is the same on every run.
struct WorkCount {
  // Of functions in the host language, such as an interpreted kernel's.
  int64_t function_calls = 0;
  int64_t operators = 0;
  // Those that the operators read and wrote.
  int64_t elements = 0;
  int64_t multiply_adds = 0;
};

// A mode of the framework, which lasts until this is destroyed.
class Scope {
 public:
  virtual ~Scope() = default;
};

// The types that some code used besides those of its arguments.
struct InnerTypes {
  // It made float32 from float64.
  bool float32 = false;
  // The type that autocast made it compute in.
  std::optional<Dtype> autocast;
  // Makes other code, in a wider type, get the constants that this got for its own type, such as
  // machine epsilon. Empty if it asked for none.
  std::function<std::unique_ptr<Scope>()> same_constants;
};

class Framework {
 public:
  virtual ~Framework() = default;

  virtual bool HasDevice(const Device& device) = 0;

  // A new leaf, whose values `fill` writes as Array::Read would. Empty `strides`: contiguous.
  virtual ArrayPtr NewArray(const ArrayType& type, const Ints& sizes, const Ints& strides,
                            const std::function<void(double*)>& fill) = 0;
  // The values of a contiguous float64 tensor without a copy, if nothing but `array` holds them.
  // Otherwise null. `array` may be replaced by an equal tensor with no history.
  virtual std::shared_ptr<double[]> TakeValues(ArrayPtr& array) = 0;
  // The bytes of a file from which the user can load these.
  virtual std::string Serialize(const std::map<std::string, ArrayPtr>& arrays) = 0;

  // The gradients of `inputs`, null where none arrives. Outputs whose cotangent is null are left
  // out, so that backward is handed no gradient for them.
  virtual Arrays PullBack(const Arrays& outputs, const Arrays& cotangents, const Arrays& inputs,
                          Backward backward) = 0;
  // The same, by accumulating into the leaves as Tensor.backward does.
  virtual Arrays PullBackIntoLeaves(const Arrays& outputs, const Arrays& cotangents,
                                    const Arrays& leaves, Backward backward) = 0;
  // An alias of `array` whose backward hands on a gradient that is undefined, and not just absent:
  // the nodes before it still run.
  virtual ArrayPtr DropGradient(const ArrayPtr& array) = 0;
  // Forward mode, for the inputs whose tangent is not null. Only `nestable` calls, which go through
  // torch.func's machinery, may lie within one another.
  virtual Pushed PushForward(const Function& function, const Arrays& inputs, const Arrays& tangents,
                             bool nestable) = 0;

  // Nodes that are made from now on have this number or a later one.
  virtual uint64_t NextNodeNumber() = 0;
  // Nodes before `first_node` count as older.
  virtual GraphFacts InspectGraph(const Arrays& outputs, uint64_t first_node) = 0;

  // These two run `work`, more slowly than usual.
  virtual WorkCount CountWork(const std::function<void()>& work) = 0;
  virtual InnerTypes ObserveTypes(const std::function<void()>& work) = 0;

  // Seeds the CPU's generator, and the device's.
  virtual void Seed(const Device& device, uint64_t seed) = 0;
  // Whether anything has been drawn since Seed. Disturbs the generators.
  virtual bool DrewSinceSeed(const Device& device, uint64_t seed) = 0;

  [[nodiscard]] virtual std::unique_ptr<Scope> SetGradMode(bool enabled) = 0;
  // New tensors are filled with NaN.
  [[nodiscard]] virtual std::unique_ptr<Scope> FillNewMemory() = 0;
  // Random tensors of the type `wide` are drawn in `narrow` and then converted. A float64 run so
  // gets the same masks and noise as the run that it is compared with.
  [[nodiscard]] virtual std::unique_ptr<Scope> DrawNarrowly(Dtype wide, Dtype narrow) = 0;
  // Operators compute in float64 where they are asked for float32.
  [[nodiscard]] virtual std::unique_ptr<Scope> WidenInside() = 0;
  // Each operator's float64 results get a random relative error of up to `roundoff`; except for an
  // addition that follows `longest_chain` others.
  [[nodiscard]] virtual std::unique_ptr<Scope> RoundEachOperator(double roundoff,
                                                                 int64_t longest_chain,
                                                                 uint64_t seed) = 0;
  // Narrow draws are multiplied by `factor`. A threshold is rounded in the narrow type too, so a
  // draw may fall on its other side there; this shows which ones could.
  [[nodiscard]] virtual std::unique_ptr<Scope> ScaleNarrowDraws(double factor) = 0;
};

}  // namespace gradgate
