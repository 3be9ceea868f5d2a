#include "engine/catalog/builder.h"

#include <ATen/ops/complex.h>

#include "absl/cleanup/cleanup.h"
#include "engine/catalog/with_backward.h"

namespace gradgate::catalog {
namespace {

using Origin = gradgate::Input::Origin;

// Some options draw advice from PyTorch, on each of thousands of calls.
struct Silence : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

Slot Unowned(Tensor& member) { return {Slot(), &member}; }

// Operators round their results to 16 bits once, so a decomposition that is held to them must too.
Function RoundingOnce(Function function, at::ScalarType dtype) {
  if (!c10::isReducedFloatingType(dtype)) return function;
  return [function = std::move(function), dtype](Tensors arguments) {
    for (Tensor& argument : arguments) argument = reference::Widened(argument);
    Tensors outputs = function(arguments);
    for (Tensor& output : outputs) {
      if (output.is_floating_point()) output = output.to(dtype);
    }
    return outputs;
  };
}

}  // namespace

bool Builder::training() {
  instance_.has_modes = true;
  return setting_.training;
}

void Builder::MultiplyAdds(int64_t count) {
  instance_.flops = 2 * static_cast<double>(count);
  instance_.backward_flops = 2 * instance_.flops;
}

Ints Builder::Batched(Ints sample) const {
  if (form_ == kScalar) return {};
  if (form_ != kNoBatch) sample.insert(sample.begin(), form_ == kEmptyBatch ? 0 : size("batch"));
  if (form_ == kExtraDims) sample.insert(sample.begin(), {2, 2});
  return sample;
}

Ints Builder::Spatial(int64_t dims) const {
  Ints sizes;
  for (const char* name : {"width", "height", "depth"}) {
    if (std::ssize(sizes) < dims) sizes.insert(sizes.begin(), size(name));
  }
  return sizes;
}

Tensor Builder::Values(const Ints& shape, Bounds bounds) {
  return maker_.Draw("", shape, bounds).value;
}

Slot Builder::Input(std::string name, const Ints& shape, Bounds bounds) {
  gradgate::Input input = maker_.Draw(std::move(name), shape, bounds);
  if (form_ == kChannelsLast && shape.size() > 2)
    input.value = input.value.movedim(1, -1).contiguous().movedim(-1, 1);
  return Add(std::move(input), Absent());
}

Slot Builder::Images(int64_t dims, Bounds bounds) {
  Ints sample = Spatial(dims);
  sample.insert(sample.begin(), size("channels"));
  return Input("input", Batched(sample), bounds);
}

Slot Builder::Constant(std::string name, const Tensor& value) {
  return Add({std::move(name), Converted(value), Origin::kGiven, false}, Absent());
}

Slot Builder::Weight(std::string name, const Ints& shape, Bounds bounds) {
  return Add({std::move(name), Values(shape, bounds), Origin::kParameter}, Absent());
}

Slot Builder::Parameter(std::string name, Tensor& member) {
  if (!member.defined()) return Absent();
  Tensor value = member.detach();
  // Modules start out real, which would hide a missing conjugate.
  if (c10::isComplexType(setting_.dtype) && !value.is_complex())
    value = at::complex(value, value.roll(1));
  return Add({std::move(name), Converted(value), Origin::kParameter}, Unowned(member));
}

Slot Builder::Buffer(std::string name, Tensor& member) {
  if (!member.defined()) return Absent();
  return Add({std::move(name), Converted(member), Origin::kBuffer, false}, Unowned(member));
}

Slot Builder::Add(gradgate::Input input, Slot slot) {
  *slot = input.value;
  instance_.inputs.push_back(std::move(input));
  return slots_.emplace_back(std::move(slot));
}

Tensor Builder::Converted(const Tensor& value) const {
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
    Silence silence;
    const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
    Tensors outputs = body().tensors;
    std::erase_if(outputs, [](const Tensor& output) { return !output.defined(); });
    return outputs;
  };
}

Instance Builder::Finish(const Body& native, const Body& decomposition) {
  instance_.function = Bound(native);
  // The slots point into what `native` owns, and either function may outlive the other.
  instance_.reference = Bound([native, decomposition] { return decomposition(); });
  if (side_ == Side::kDecomposition) {
    instance_.function =
        RoundingOnce(std::exchange(instance_.reference, instance_.function), setting_.dtype);
  }
  return std::move(instance_);
}

Instance Builder::FinishBackward(const Body& forward, const Formula& native,
                                 const Formula& formula) {
  const Function operation = Bound(forward);
  const Slot upstream = Input("grad_output", forward().tensors[0].sizes().vec());
  instance_.function = Bound([=] { return formula(*upstream); });
  instance_.reference = Bound([=] { return native(*upstream); });
  if (form_ == kAsBackward) {
    instance_.inputs.pop_back();
    instance_.function = WithBackward(operation, instance_.function);
    instance_.reference = operation;
  }
  return std::move(instance_);
}

}  // namespace gradgate::catalog
