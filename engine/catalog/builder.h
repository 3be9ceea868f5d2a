// Turns a module, its decomposition and their inputs into an Instance.
//
// Every tensor that they read is in a slot. A call fills the slots with the checker's tensors, so
// both are written as functions of no arguments. Not thread-safe, and needs the GIL.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/boundary/subject.h"
#include "engine/catalog/module.h"
#include "engine/pytorch/maker.h"
#include "engine/pytorch/torch_array.h"
#include "kernels/reference/primitives.h"

namespace gradgate::catalog {

using Slot = std::shared_ptr<Tensor>;

// What a module returns.
struct Outputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(Tensor tensor) : tensors{std::move(tensor)} {}
  Outputs(std::initializer_list<Tensor> list) : tensors(list) {}
  Outputs(Tensors list) : tensors(std::move(list)) {}
  // NOLINTEND(google-explicit-constructor)

  // Undefined ones are left out of the instance's outputs.
  Tensors tensors;
};

// The slots of a module's parameters, by the names that named_parameters() gives.
class NamedSlots {
 public:
  void Add(const std::string& name, Slot slot) { (*slots_)[name] = std::move(slot); }
  // Undefined if the module has no such parameter.
  Tensor operator[](const std::string& name) const;

 private:
  std::shared_ptr<std::map<std::string, Slot>> slots_ =
      std::make_shared<std::map<std::string, Slot>>();
};

// The shapes and layouts in which a case's input may come.
enum Form {
  kBatch,
  kNoBatch,
  kEmptyBatch,
  kChannelsLast,
  kScalar,
  // Two dimensions before the batch.
  kExtraDims,
  // A backward formula as the backward of its operator, so that finite differences check it.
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

  // A case that calls this is run in both modes.
  bool training();
  // Declares that the gradient is meant to be the reference's, not the derivative.
  void SurrogateGradient() { instance_.surrogate_gradient = true; }
  // Declares for timing the multiply-adds of the forward products. Backward has twice as many.
  void MultiplyAdds(int64_t count);

  // The shape, in this form, of a batch of these.
  Ints Batched(Ints sample) const;
  // Of `depth`, `height` and `width`, the last `dims`.
  Ints Spatial(int64_t dims) const;

  // Values for the calls below. They are not inputs by themselves.
  Tensor Values(const Ints& shape, Bounds bounds = {});
  Tensor Integers(const Ints& shape, int64_t end) { return maker_.Integers(shape, end); }
  // Each row is a shuffle of 0, 1, 2, ...
  Tensor Permutations(const Ints& shape);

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

  // Makes the module read `slot` as its attribute `name`, unless the slot is absent. Returns it.
  Slot Attach(const py::Object& module, const std::string& name, Slot slot);
  // All of a module's parameters, attached, with the values that it gave them.
  NamedSlots Parameters(const Module& module);
  // One parameter, attached, with new values. Absent if the module has none of this name.
  Slot Redrawn(const Module& module, const std::string& name, Bounds bounds = {});
  // A buffer, attached, which a call may update.
  Slot Buffer(const Module& module, const std::string& name, const Tensor& value);

  Instance Finish(const Body& native, const Body& decomposition);
  // For two backwards of `forward`. They return the gradients of the first inputs, in order.
  Instance FinishBackward(const Body& forward, const Formula& native, const Formula& formula);

 private:
  struct Attachment {
    // The module's __dict__, and the attribute's name.
    py::Object attributes, name;
    Slot slot;
  };

  Slot Add(gradgate::Input input);
  ArrayPtr Converted(const Tensor& value) const;
  TensorFunction Bound(Body body, bool attached) const;

  const Setting setting_;
  const Form form_;
  const Side side_;
  Maker maker_;
  Instance instance_;
  std::vector<Slot> slots_;
  std::vector<Attachment> attachments_;
};

}  // namespace gradgate::catalog
