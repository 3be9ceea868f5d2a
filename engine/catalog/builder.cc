#include "engine/catalog/builder.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "engine/catalog/with_backward.h"

namespace gradgate::catalog {
namespace {

using Origin = gradgate::Input::Origin;

// Operators round their results to 16 bits once, so a decomposition must too, to match them.
TensorFunction RoundingOnce(TensorFunction function, Dtype dtype) {
  if (!IsHalfPrecision(dtype)) return function;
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

Tensor NamedSlots::operator[](const std::string& name) const {
  const auto found = slots_->find(name);
  return found == slots_->end() ? Tensor() : *found->second;
}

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
  return Unwrap(maker_.Draw("", shape, bounds).value);
}

Tensor Builder::Permutations(const Ints& shape) {
  // So many that two keys are hardly ever equal.
  constexpr int64_t kKeys = int64_t{1} << 40;
  return Integers(shape, kKeys).Call("argsort");
}

Slot Builder::Input(std::string name, const Ints& shape, Bounds bounds) {
  gradgate::Input input = maker_.Draw(std::move(name), shape, bounds);
  if (form_ == kChannelsLast && shape.size() > 2) {
    input.value = Wrap(Unwrap(input.value).movedim(1, -1).contiguous().movedim(-1, 1));
  }
  return Add(std::move(input));
}

Slot Builder::Images(int64_t dims, Bounds bounds) {
  Ints sample = Spatial(dims);
  sample.insert(sample.begin(), size("channels"));
  return Input("input", Batched(sample), bounds);
}

Slot Builder::Constant(std::string name, const Tensor& value) {
  return Add({std::move(name), Converted(value), Origin::kGiven, false});
}

Slot Builder::Weight(std::string name, const Ints& shape, Bounds bounds) {
  return Add({std::move(name), maker_.Draw("", shape, bounds).value, Origin::kParameter});
}

// Python looks in an object's __dict__ before it asks nn.Module for a parameter or a buffer. An
// entry there may be any tensor, whereas a parameter must be a leaf.
Slot Builder::Attach(const py::Object& module, const std::string& name, Slot slot) {
  if (slot->defined()) attachments_.push_back({module.Attr("__dict__"), name, slot});
  return slot;
}

NamedSlots Builder::Parameters(const Module& module) {
  NamedSlots slots;
  for (const py::Object& entry : module.Method("named_parameters").Items()) {
    const std::string path = entry.Item(0).AsString();
    Tensor value = Tensor(entry.Item(1)).detach();
    // Modules start with real values, which would hide a missing conjugate.
    if (IsComplex(setting_.dtype)) value = CallTorch("complex", {value, value.roll(1)});
    const Slot slot = Add({path, Converted(value), Origin::kParameter});
    if (const size_t dot = path.rfind('.'); dot == std::string::npos) {
      Attach(module, path, slot);
    } else {
      Attach(module.Method("get_submodule", {path.substr(0, dot)}), path.substr(dot + 1), slot);
    }
    slots.Add(path, slot);
  }
  return slots;
}

Slot Builder::Redrawn(const Module& module, const std::string& name, Bounds bounds) {
  const Tensor own(module.Attr(py::Name(name)));
  return own.defined() ? Attach(module, name, Weight(name, own.sizes(), bounds)) : Absent();
}

Slot Builder::Buffer(const Module& module, const std::string& name, const Tensor& value) {
  return Attach(module, name, Add({name, Converted(value), Origin::kBuffer, false}));
}

Slot Builder::Add(gradgate::Input input) {
  slots_.push_back(std::make_shared<Tensor>(Unwrap(input.value)));
  instance_.inputs.push_back(std::move(input));
  return slots_.back();
}

ArrayPtr Builder::Converted(const Tensor& value) const {
  return Wrap(IsInexact(value.dtype()) ? maker_.Convert(value) : value.to(setting_.device));
}

TensorFunction Builder::Bound(Body body, bool attached) const {
  return [slots = slots_, attachments = attached ? attachments_ : std::vector<Attachment>(),
          body = std::move(body)](Tensors arguments) {
    const auto swap = [&] {
      for (size_t i = 0; i < slots.size(); ++i) std::swap(*slots[i], arguments[i]);
      for (const auto& [attributes, name, slot] : attachments) attributes.SetItem(name, *slot);
    };
    swap();
    const absl::Cleanup swap_back = swap;
    const WarningsIgnored quiet;
    Tensors outputs = body().tensors;
    std::erase_if(outputs, [](const Tensor& output) { return !output.defined(); });
    return outputs;
  };
}

Instance Builder::Finish(const Body& native, const Body& decomposition) {
  TensorFunction checked = Bound(native, true), reference = Bound(decomposition, false);
  if (side_ == Side::kDecomposition) {
    checked = RoundingOnce(std::exchange(reference, checked), setting_.dtype);
  }
  instance_.function = Wrap(std::move(checked));
  instance_.reference = Wrap(std::move(reference));
  return std::move(instance_);
}

Instance Builder::FinishBackward(const Body& forward, const Formula& native,
                                 const Formula& formula) {
  const TensorFunction operation = Bound(forward, true);
  const Slot upstream = Input("grad_output", forward().tensors[0].sizes());
  const TensorFunction backward = Bound([=] { return formula(*upstream); }, false);
  if (form_ == kAsBackward) {
    instance_.inputs.pop_back();
    instance_.function = Wrap(WithBackward(operation, backward));
    instance_.reference = Wrap(operation);
  } else {
    instance_.function = Wrap(backward);
    instance_.reference = Wrap(Bound([=] { return native(*upstream); }, true));
  }
  return std::move(instance_);
}

}  // namespace gradgate::catalog
