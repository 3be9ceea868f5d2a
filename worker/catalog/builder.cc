#include "worker/catalog/builder.h"

#include "absl/cleanup/cleanup.h"

namespace gradgate::catalog {
namespace {

using Origin = gradgate::Input::Origin;

Slot Unowned(at::Tensor& member) { return {Slot(), &member}; }

}  // namespace

bool Builder::training() {
  instance_.has_modes = true;
  return setting_.training;
}

Slot Builder::Input(std::string name, const Shape& shape, Bounds bounds) {
  Add(maker_.Draw(std::move(name), shape, bounds), std::make_shared<at::Tensor>());
  return slots_.back();
}

Slot Builder::Constant(std::string name, const at::Tensor& value) {
  Add({std::move(name), Converted(value), Origin::kGiven, false}, std::make_shared<at::Tensor>());
  return slots_.back();
}

void Builder::Parameter(std::string name, at::Tensor& member) {
  if (member.defined())
    Add({std::move(name), Converted(member), Origin::kParameter}, Unowned(member));
}

void Builder::Buffer(std::string name, at::Tensor& member) {
  if (member.defined())
    Add({std::move(name), Converted(member), Origin::kBuffer, false}, Unowned(member));
}

void Builder::Add(gradgate::Input input, Slot slot) {
  *slot = input.value;
  instance_.inputs.push_back(std::move(input));
  slots_.push_back(std::move(slot));
}

at::Tensor Builder::Converted(const at::Tensor& value) const {
  const bool inexact = value.is_floating_point() || value.is_complex();
  return inexact ? maker_.Convert(value.detach()) : value.to(setting_.device);
}

Function Builder::Bound(Body body) const {
  return [slots = slots_, body = std::move(body)](Tensors arguments) {
    const auto swap = [&] {
      for (size_t i = 0; i < slots.size(); ++i) std::swap(*slots[i], arguments[i]);
    };
    swap();
    const absl::Cleanup swap_back = swap;
    Tensors outputs = body().tensors;
    std::erase_if(outputs, [](const at::Tensor& output) { return !output.defined(); });
    return outputs;
  };
}

Instance Builder::Finish(Body module, Body reference) {
  if (reference) {
    // The slots point into what `module` owns, and the reference may outlive the function.
    instance_.reference = Bound([module, reference = std::move(reference)] { return reference(); });
  }
  instance_.function = Bound(std::move(module));
  return std::move(instance_);
}

}  // namespace gradgate::catalog
