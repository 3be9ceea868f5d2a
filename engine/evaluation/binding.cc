#include "engine/evaluation/binding.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

// A few rare layouts that do not overlap count too, which does no harm.
bool MayOverlap(const Array& array) {
  if (array.numel() == 0) return false;
  std::vector<std::pair<int64_t, int64_t>> dimensions;
  for (size_t d = 0; d < array.sizes().size(); ++d) {
    if (array.sizes()[d] > 1) dimensions.emplace_back(array.strides()[d], array.sizes()[d]);
  }
  std::ranges::sort(dimensions);
  int64_t span = 1;
  for (const auto& [stride, size] : dimensions) {
    if (stride < span) return true;
    span += stride * (size - 1);
  }
  return false;
}

// Makes the function and its reference take arguments that `adapt` turns into their own.
void AdaptArguments(Instance& instance, const std::function<void(Arrays&)>& adapt) {
  for (Surrounding* surrounding : {&instance.during_backward, &instance.holding_cuts}) {
    if (!*surrounding) continue;
    *surrounding = [adapt, inner = *surrounding](Arrays arguments) {
      adapt(arguments);
      return inner(arguments);
    };
  }
  for (Function* function : {&instance.function, &instance.reference}) {
    if (!*function) continue;
    *function = [adapt, inner = *function](Arrays arguments) {
      adapt(arguments);
      return inner(arguments);
    };
  }
}

void ReplaceByBase(Instance& instance, size_t index) {
  Input& input = instance.inputs[index];
  const Ints sizes = input.value->sizes(), strides = input.value->strides();
  Ints distinct = sizes;
  int64_t span = 1;
  for (size_t d = 0; d < sizes.size(); ++d) {
    span += strides[d] * (sizes[d] - 1);
    if (strides[d] == 0) distinct[d] = 1;
  }
  const ArrayPtr base = input.value->AsStrided(distinct, strides);
  const bool only_expanded = !MayOverlap(*base);
  input.value = only_expanded ? base : input.value->AsStrided({span}, {1});
  input.source = nullptr;
  AdaptArguments(instance, [=](Arrays& arguments) {
    ArrayPtr& argument = arguments[index];
    argument =
        only_expanded
            ? argument->Expanded(sizes)
            : (argument->contiguous() ? argument : argument->Clone())->AsStrided(sizes, strides);
  });
}

// Gives pinned tensors their own values back.
class Restorer {
 public:
  Restorer() = default;
  Restorer(const Restorer&) = delete;
  Restorer& operator=(const Restorer&) = delete;
  ~Restorer() {
    for (const auto& [leaf, data] : kept_) leaf->SetData(*data);
  }

  void Keep(const ArrayPtr& leaf) { kept_.emplace_back(leaf, leaf->Data()); }

 private:
  std::vector<std::pair<ArrayPtr, ArrayPtr>> kept_;
};

}  // namespace

Instance Build(Framework& framework, const Case& built, const Setting& setting) {
  framework.Seed(setting.device, setting.seed);
  return Guarded<BuildRaised>([&] { return built.build(setting); });
}

CallContext CallContextFor(Framework& framework, const Setting& setting, CallCounts& counts) {
  // Not the seed of the build, whose random numbers a call must not draw again.
  return {&framework, &counts, numeric::Random(~setting.seed).Next() >> 33};
}

std::unique_ptr<Evaluator> Bind(Instance instance, const CallContext& context,
                                bool check_captured) {
  for (size_t i = 0; i < instance.inputs.size(); ++i) {
    const Input& input = instance.inputs[i];
    if (input.differentiable && MayOverlap(*input.value)) ReplaceByBase(instance, i);
  }
  const Evaluator::Options options{context, {.all = instance.is_derivative}};
  auto evaluator = std::make_unique<Evaluator>(instance, options);
  if (check_captured && evaluator->facts().uses_older)
    instance.unreachable = "was computed before the call";
  if (evaluator->facts().captured.empty() && instance.unreachable.empty()) return evaluator;

  // A second call shows which leaves the function makes anew each time. Those are left alone.
  std::optional<Evaluator> again;
  const size_t arguments = instance.inputs.size();
  const auto restorer = std::make_shared<Restorer>();
  for (const ArrayPtr& leaf : evaluator->facts().captured) {
    const bool movable = leaf->dense() && !MayOverlap(*leaf);
    const auto passed = std::ranges::find_if(instance.inputs, [&](const Input& input) {
      return input.source && input.source->Is(*leaf);
    });
    if (movable && passed != instance.inputs.end()) {
      restorer->Keep(leaf);
      passed->pinned = true;
      continue;
    }
    if (!again) again.emplace(evaluator->instance(), options);
    if (!Contains(again->facts().captured, leaf)) continue;
    if (!movable) {
      if (check_captured) instance.unreachable = "is sparse, or overlaps itself";
      continue;
    }
    restorer->Keep(leaf);
    instance.inputs.push_back({.name = absl::StrCat("captured", instance.inputs.size() - arguments),
                               .value = leaf->Data(),
                               .differentiable = check_captured,
                               .source = leaf,
                               .pinned = true});
  }
  AdaptArguments(instance, [arguments, restorer](Arrays& all) { all.resize(arguments); });
  return std::make_unique<Evaluator>(std::move(instance), options);
}

}  // namespace gradgate
