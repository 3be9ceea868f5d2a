// Turns a module and its inputs into an Instance.
//
// Every tensor that the module reads lives in a slot: an input's Slot, or the module's own member.
// A call fills the slots with the checker's tensors, so the module and its reference are written as
// functions of no arguments.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "worker/subjects/maker.h"
#include "worker/subjects/subject.h"

namespace gradgate::catalog {

using Shape = std::vector<int64_t>;
using Slot = std::shared_ptr<at::Tensor>;

// What a module returns.
struct Outputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(at::Tensor tensor) : tensors{std::move(tensor)} {}
  Outputs(std::initializer_list<at::Tensor> list) : tensors(list) {}
  // NOLINTEND(google-explicit-constructor)

  // Undefined ones are left out of the instance's outputs.
  Tensors tensors;
};

class Builder {
 public:
  using Body = std::function<Outputs()>;

  explicit Builder(const Setting& setting) : setting_(setting), maker_(setting) {}

  int64_t size(const std::string& name) const { return setting_.sizes.at(name); }
  Maker& maker() { return maker_; }

  // Asking makes the case one that is run in both modes.
  bool training();

  // Drawn, and differentiable.
  Slot Input(std::string name, const Shape& shape, Bounds bounds = {});
  // Not differentiable: labels, masks, class weights. Floating values take the setting's dtype.
  Slot Constant(std::string name, const at::Tensor& value);

  // A module's own member, with the values that it was initialised to. Undefined ones are passed
  // over.
  void Parameter(std::string name, at::Tensor& member);
  void Buffer(std::string name, at::Tensor& member);

  // `module` must keep alive whatever owns the members above.
  Instance Finish(Body module, Body reference = nullptr);

 private:
  void Add(gradgate::Input input, Slot slot);
  at::Tensor Converted(const at::Tensor& value) const;
  Function Bound(Body body) const;

  const Setting setting_;
  Maker maker_;
  Instance instance_;
  std::vector<Slot> slots_;
};

}  // namespace gradgate::catalog
