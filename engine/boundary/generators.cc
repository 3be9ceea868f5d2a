#include "engine/boundary/generators.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/native_dropout.h>
#include <torch/library.h>

#include <mutex>

namespace gradgate {
namespace {

// The one dispatch key that PyTorch leaves to a mode of its users'.
constexpr c10::DispatchKey kKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

thread_local at::ScalarType wide_type;
thread_local at::ScalarType narrow_type;
thread_local double draw_factor = 1;

// For operators that fill their first argument with random values and return it.
void FillNarrowly(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard exclude(kKey);
  c10::IValue& first = *(stack->end() - std::ssize(op.schema().arguments()));
  const at::Tensor self = first.toTensor();
  if (c10::toRealValueType(self.scalar_type()) != wide_type) return op.callBoxed(stack);
  first = self.to(self.is_complex() ? at::kComplexFloat : narrow_type);
  op.callBoxed(stack);
  self.copy_(stack->back().toTensor());
  const bool mask = op.schema().name() == "aten::bernoulli_";
  stack->back() = mask || draw_factor == 1 ? self : self.mul_(draw_factor);
}

// A GPU's fused dropout draws in another order for each width of element.
std::tuple<at::Tensor, at::Tensor> DropNarrowly(const at::Tensor& input, double p,
                                                std::optional<bool> train) {
  const c10::impl::ExcludeDispatchKeyGuard exclude(kKey);
  if (input.scalar_type() != wide_type || !train.value_or(true)) {
    return at::native_dropout(input, p, train);
  }
  const at::Tensor mask = std::get<1>(at::native_dropout(input.detach().to(narrow_type), p, train));
  return {input.mul(mask).mul(p < 1 ? 1 / (1 - p) : 0), mask};
}

TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericMode, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, TESTING_ONLY_GenericMode, library) {
  for (const char* name : {"uniform_", "normal_", "exponential_", "log_normal_", "cauchy_",
                           "bernoulli_.float", "bernoulli_.Tensor"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&FillNarrowly>());
  }
  library.impl("native_dropout", DropNarrowly);
}

void Seed(at::Device device, uint64_t seed) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
}

}  // namespace

void SeedGenerators(at::Device device, uint64_t seed) {
  Seed(at::kCPU, seed);
  if (!device.is_cpu()) Seed(device, seed);
}

bool DrewFromGenerators(at::Device device, uint64_t seed) {
  if (!device.is_cpu() && at::globalContext().defaultGenerator(device).get_offset() != 0)
    return true;
  at::Generator generator = at::globalContext().defaultGenerator(at::kCPU);
  const std::scoped_lock lock(generator.mutex());
  return generator.get<at::CPUGeneratorImpl>()->random() != at::mt19937(seed)();
}

NarrowDraws::NarrowDraws(at::ScalarType wide, at::ScalarType narrow) : include_(kKey) {
  wide_type = c10::toRealValueType(wide);
  narrow_type = c10::toRealValueType(narrow);
}

JitteredDraws::JitteredDraws(double factor) { draw_factor = factor; }
JitteredDraws::~JitteredDraws() { draw_factor = 1; }

}  // namespace gradgate
