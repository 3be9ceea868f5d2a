#include "engine/checks/binding.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace gradgate {
namespace {

// Conservative: a few exotic layouts that do not overlap count too, and come to no harm.
bool MayOverlap(const at::Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.is_non_overlapping_and_dense()) return false;
  std::vector<std::pair<int64_t, int64_t>> dimensions;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) > 1) dimensions.emplace_back(tensor.stride(d), tensor.size(d));
  }
  std::ranges::sort(dimensions);
  int64_t span = 1;
  for (const auto& [stride, size] : dimensions) {
    if (stride < span) return true;
    span += stride * (size - 1);
  }
  return false;
}

void ReplaceByBase(Instance& instance, size_t index) {
  Input& input = instance.inputs[index];
  const std::vector<int64_t> sizes = input.value.sizes().vec();
  const std::vector<int64_t> strides = input.value.strides().vec();
  at::Tensor base = input.value;
  int64_t span = 1;
  for (int64_t d = 0; d < base.dim(); ++d) {
    span += strides[d] * (sizes[d] - 1);
    if (strides[d] == 0) base = base.narrow(d, 0, 1);
  }
  const bool only_expanded = !MayOverlap(base);
  input.value = only_expanded ? base : input.value.as_strided({span}, {1});
  input.source.reset();
  for (Function* function : {&instance.function, &instance.reference}) {
    if (!*function) continue;
    *function = [=, inner = *function](Tensors arguments) {
      at::Tensor& argument = arguments[index];
      argument =
          only_expanded ? argument.expand(sizes) : argument.contiguous().as_strided(sizes, strides);
      return inner(arguments);
    };
  }
}

// Gives pinned tensors their own values back.
class Restorer {
 public:
  Restorer() = default;
  Restorer(const Restorer&) = delete;
  Restorer& operator=(const Restorer&) = delete;
  ~Restorer() {
    for (const auto& [tensor, data] : kept_) tensor.set_data(data);
  }

  void Keep(const at::Tensor& tensor) { kept_.emplace_back(tensor, tensor.variable_data()); }

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> kept_;
};

}  // namespace

std::unique_ptr<Evaluator> Bind(Instance instance, const Evaluator::Options& options,
                                bool check_captured) {
  for (size_t i = 0; i < instance.inputs.size(); ++i) {
    const Input& input = instance.inputs[i];
    if (input.differentiable && MayOverlap(input.value)) ReplaceByBase(instance, i);
  }
  auto evaluator = std::make_unique<Evaluator>(instance, options);
  if (evaluator->captured().empty()) return evaluator;

  // A leaf that the function makes anew in each call is none of the checker's business.
  std::optional<Evaluator> again;
  const size_t arguments = instance.inputs.size();
  const auto restorer = std::make_shared<Restorer>();
  for (const at::Tensor& leaf : evaluator->captured()) {
    const auto same = [&](const at::Tensor& other) { return other.is_same(leaf); };
    const auto passed = std::ranges::find_if(instance.inputs, same, &Input::source);
    if (leaf.layout() != at::kStrided || MayOverlap(leaf)) continue;
    if (passed == instance.inputs.end()) {
      if (!again) again.emplace(evaluator->instance(), options);
      if (std::ranges::none_of(again->captured(), same)) continue;
    }
    restorer->Keep(leaf);
    if (passed != instance.inputs.end()) {
      passed->pinned = true;
      continue;
    }
    instance.inputs.push_back({.name = absl::StrCat("captured", instance.inputs.size() - arguments),
                               .value = leaf.variable_data(),
                               .differentiable = check_captured,
                               .source = leaf,
                               .pinned = true});
  }
  for (Function* function : {&instance.function, &instance.reference}) {
    if (!*function) continue;
    *function = [arguments, restorer, inner = *function](Tensors all) {
      all.resize(arguments);
      return inner(all);
    };
  }
  return std::make_unique<Evaluator>(std::move(instance), options);
}

}  // namespace gradgate
