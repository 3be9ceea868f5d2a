#include "engine/checks/shared/point.h"

#include <algorithm>

#include "engine/boundary/errors.h"
#include "engine/evaluation/flat.h"

namespace gradgate {
namespace {

// Other random numbers change most outputs by about their own size; rounding does not.
constexpr double kSameDrawsError = 0.1;
// With fewer, two sets of draws may be near each other by chance.
constexpr int64_t kEnoughOutputs = 64;
// Other draws move the outputs at least this many times as far as rounding the same draws does.
constexpr double kOtherDrawsRatio = 3;

bool ComputesIn(const Evaluator& evaluator, Dtype type) {
  return numeric::CoarsestEpsilon(evaluator.outputs()) <= FormatOf(type).epsilon;
}

}  // namespace

Point::Point(std::unique_ptr<Evaluator> subject, PointTraits traits, TwinSource twins)
    : subject_(std::move(subject)), traits_(traits), twins_(std::move(twins)) {}

std::unique_ptr<Evaluator> Point::Converted(Instance instance, Dtype type,
                                            const Device& device) const {
  const std::vector<Input>& ours = subject_->instance().inputs;
  if (instance.inputs.size() != ours.size()) return nullptr;
  for (size_t i = 0; i < ours.size(); ++i) {
    Input& input = instance.inputs[i];
    const Array& value = *ours[i].value;
    if (input.value->sizes() != value.sizes()) return nullptr;
    const bool narrower =
        value.inexact() && FormatOf(value.dtype()).epsilon > FormatOf(type).epsilon;
    const Dtype wider = value.complex() ? ComplexType(type) : type;
    input.value =
        value.To({narrower ? wider : value.dtype(), value.device().is_cpu() ? Device() : device});
    input.differentiable = ours[i].differentiable;
    input.bounds = ours[i].bounds;
  }
  if (subject_->facts().random) {
    instance.function = [inner = instance.function, type, &framework = subject_->framework(),
                         narrow =
                             subject_->signature().narrowest_input()](const Arrays& arguments) {
      const auto narrowly = framework.DrawNarrowly(type, narrow);
      return inner(arguments);
    };
  }
  Evaluator::Options options = subject_->options();
  options.outputs.like = &subject_->signature();
  try {
    return std::make_unique<Evaluator>(std::move(instance), options);
  } catch (const ForwardRaised&) {
    return nullptr;
  }
}

std::unique_ptr<Evaluator> Point::Rebuilt(Dtype type, const Device& device) const {
  if (!twins_.rebuild) return nullptr;
  try {
    return Converted(twins_.rebuild(type, device), type, device);
  } catch (const Raised&) {
    return nullptr;
  }
}

std::unique_ptr<Evaluator> Point::Widened(Dtype type) {
  if (FormatOf(type).epsilon >= FormatOf(subject_->signature().narrowest_input()).epsilon ||
      !twins_.accepts(type)) {
    return nullptr;
  }
  // Wider arguments suit most functions. One that was built for its dtype must be built again.
  std::unique_ptr<Evaluator> widened = Converted(subject_->instance(), type, device());
  twins_.built_for_dtype |= widened && !ComputesIn(*widened, type);
  if (!widened || twins_.built_for_dtype) {
    if (std::unique_ptr<Evaluator> rebuilt = Rebuilt(type, device())) widened = std::move(rebuilt);
  }
  if (!widened || (subject_->facts().random && !SameDraws(*subject_, *widened))) return nullptr;
  // One that returns float32 whatever it is given is still more exact than 16 bits.
  const double epsilon = numeric::CoarsestEpsilon(widened->outputs());
  const bool gains = ComputesIn(*widened, type) ||
                     epsilon < FormatOf(subject_->signature().narrowest_input()).epsilon;
  return gains ? std::move(widened) : nullptr;
}

Evaluator* Point::wide() {
  if (!wide_) {
    wide_ = Widened(Dtype::kFloat64);
    if (!*wide_) wide_ = Widened(Dtype::kFloat32);
  }
  return wide_->get();
}

Instance Point::ReferenceInstance() const {
  Instance instance = subject_->instance();
  instance.function = std::exchange(instance.reference, nullptr);
  return instance;
}

Evaluator* Point::reference() {
  if (!subject_->instance().reference) return nullptr;
  if (!reference_) {
    Evaluator::Options options = subject_->options();
    options.outputs.like = &subject_->signature();
    reference_ = std::make_unique<Evaluator>(ReferenceInstance(), options);
  }
  return reference_->get();
}

Evaluator* Point::best_reference() {
  if (!subject_->instance().reference) return nullptr;
  if (!wide_reference_) {
    const bool widen = !exact();
    wide_reference_ = widen ? Converted(ReferenceInstance(), Dtype::kFloat64, device()) : nullptr;
  }
  return *wide_reference_ ? wide_reference_->get() : reference();
}

Evaluator* Point::on_cpu() {
  if (!on_cpu_) {
    on_cpu_.emplace();
    for (const Dtype type : {Dtype::kFloat64, RealType(subject_->signature().narrowest_input())}) {
      if (!*on_cpu_ && !device().is_cpu() && twins_.accepts(type))
        on_cpu_ = Rebuilt(type, Device());
    }
  }
  return on_cpu_->get();
}

Point Point::Derive(std::vector<Input> inputs, const std::function<Function(Function)>& wrap,
                    const Evaluator::Options& options) {
  wide();
  const Instance& base = subject_->instance();
  TwinSource twins = twins_;
  if (twins.rebuild) {
    twins.rebuild = [=, rebuild = twins.rebuild](Dtype type, const Device& device) {
      Instance instance = rebuild(type, device);
      instance.function = wrap(instance.function);
      for (size_t i = instance.inputs.size(); i < inputs.size(); ++i)
        instance.inputs.push_back(inputs[i]);
      return instance;
    };
  }
  Instance instance{.inputs = std::move(inputs),
                    .function = wrap(base.function),
                    .reference = base.reference ? wrap(base.reference) : nullptr};
  Point derived(std::make_unique<Evaluator>(std::move(instance), options), traits_,
                std::move(twins));
  derived.options_ = options_;
  return derived;
}

numeric::Random Point::RandomFor(uint64_t purpose) const {
  return numeric::Random(numeric::Random(subject_->options().calls.seed).Next() + purpose);
}

bool SameDraws(Evaluator& a, Evaluator& b) {
  const numeric::Vector ours = a.y(), theirs = b.y();
  const auto distance = [&](const numeric::Vector& other) {
    const auto difference =
        numeric::Vector::Generate(ours.size(), [&](int64_t j) { return ours[j] - other[j]; });
    return Measure(difference, difference.all()).rms;
  };
  if (distance(theirs) <= kSameDrawsError * Measure(theirs, theirs.all()).rms) return true;
  if (ours.size() < kEnoughOutputs) return false;
  // Rounding moves a few draws across a threshold, which changes far less than other draws do.
  Call call = a.caller().Prepare(a.signature().Values(a.x()));
  a.caller().Complete(call, /*other_draws=*/true);
  if (!a.signature().SameShapes(call.outputs)) return false;
  return kOtherDrawsRatio * distance(theirs) <= distance(a.signature().FlattenY(call.outputs));
}

bool HasOwnParameter(const Evaluator& reference, const Evaluator& subject, size_t block) {
  const Input& input = reference.instance().inputs[reference.signature().varied()[block]];
  return (input.origin == Input::Origin::kParameter || input.pinned) &&
         subject.facts().reached[block] && !reference.facts().reached[block];
}

}  // namespace gradgate
