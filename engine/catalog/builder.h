// Turns a module, its decomposition and their inputs into an Instance.
//
// Every tensor that they read lives in a slot: one of the builder's, or the module's own member. A
// call fills the slots with the checker's tensors, so both are written as functions of no
// arguments.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "kernels/reference/primitives.h"
#include "engine/boundary/maker.h"
#include "engine/boundary/subject.h"

namespace gradgate::catalog {

using at::Tensor;
using reference::Ints;
using Slot = std::shared_ptr<Tensor>;

// What a module returns.
struct Outputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(Tensor tensor) : tensors{std::move(tensor)} {}
  Outputs(std::initializer_list<Tensor> list) : tensors(list) {}
  Outputs(const std::tuple<Tensor, Tensor>& t) : tensors{get<0>(t), get<1>(t)} {}
  Outputs(const std::tuple<Tensor, Tensor, Tensor>& t) : tensors{get<0>(t), get<1>(t), get<2>(t)} {}
  // NOLINTEND(google-explicit-constructor)

  // Undefined ones are left out of the instance's outputs.
  Tensors tensors;
};

// The ways to present one set of options.
enum Form {
  kBatch,
  kNoBatch,
  kEmptyBatch,
  kChannelsLast,
  kScalar,
  // Two dimensions before the batch.
  kExtraDims,
  // A backward formula as the backward of its operator, where finite differences reach it.
  kAsBackward,
};

// Which of the two is checked. The other is its reference.
enum class Side { kNative, kDecomposition };

class Builder {
 public:
  using Body = std::function<Outputs()>;
  using Formula = std::function<Outputs(const Tensor& upstream)>;

  Builder(const Setting& setting, Form form, Side side)
      : setting_(setting), form_(form), side_(side), maker_(setting) {}

  int64_t size(const std::string& name) const { return setting_.sizes.at(name); }
  Form form() const { return form_; }

  // Asking makes the case one that is run in both modes.
  bool training();
  // Declares that the gradient is meant to be the reference's, not the derivative.
  void SurrogateGradient() { instance_.surrogate_gradient = true; }
  // Declares for timing the multiply-adds of the forward products. Backward has twice as many.
  void MultiplyAdds(int64_t count);

  // The shape, in this form, of a batch of these.
  Ints Batched(Ints sample) const;
  // Of `depth`, `height` and `width`, the last `dims`.
  Ints Spatial(int64_t dims) const;

  // Values for the calls below. They take no part by themselves.
  Tensor Values(const Ints& shape, Bounds bounds = {});
  Tensor Integers(const Ints& shape, int64_t end) { return maker_.Integers(shape, end); }

  // Drawn, and differentiable.
  Slot Input(std::string name, const Ints& shape, Bounds bounds = {});
  // An input of the shape Batched({channels, Spatial(dims)...}).
  Slot Images(int64_t dims, Bounds bounds = {});
  // Not differentiable: labels, masks, class weights. Floating values take the setting's dtype.
  Slot Constant(std::string name, const Tensor& value);
  // A parameter of an operator that has no module to hold it.
  Slot Weight(std::string name, const Ints& shape, Bounds bounds = {-1, 1});
  // For an optional argument that is left out.
  static Slot Absent() { return std::make_shared<Tensor>(); }

  // A module's own member, with the values that it has now. An undefined one stays so.
  Slot Parameter(std::string name, Tensor& member);
  Slot Buffer(std::string name, Tensor& member);

  // `native` must keep alive whatever owns the members above.
  Instance Finish(const Body& native, const Body& decomposition);
  // For two backwards of `forward`. They return the gradients of the first inputs, in order.
  Instance FinishBackward(const Body& forward, const Formula& native, const Formula& formula);

 private:
  Slot Add(gradgate::Input input, Slot slot);
  Tensor Converted(const Tensor& value) const;
  Function Bound(Body body) const;

  const Setting setting_;
  const Form form_;
  const Side side_;
  Maker maker_;
  Instance instance_;
  std::vector<Slot> slots_;
};

}  // namespace gradgate::catalog
