#include "engine/checks/point.h"

#include <algorithm>

#include "engine/checks/flat.h"
#include "engine/boundary/errors.h"
#include "engine/boundary/generators.h"

namespace gradgate {
namespace {

// Other random numbers change most outputs by about their own size; rounding does not.
constexpr double kSameDrawsError = 0.1;
// With fewer, two sets of draws may be near each other by chance.
constexpr int64_t kEnoughOutputs = 64;

bool ComputesIn(const Evaluator& evaluator, at::ScalarType type) {
  return numeric::CoarsestEpsilon(evaluator.outputs()) <= FormatOf(type).epsilon;
}

}  // namespace

Point::Point(std::unique_ptr<Evaluator> subject, Context context)
    : subject_(std::move(subject)), context_(std::move(context)) {}

at::Device Point::device() const {
  for (const Input& input : subject_->instance().inputs) {
    if (!input.value.is_cpu()) return input.value.device();
  }
  return at::kCPU;
}

std::unique_ptr<Evaluator> Point::Converted(Instance instance, at::ScalarType type,
                                            at::Device device) const {
  const std::vector<Input>& ours = subject_->instance().inputs;
  if (instance.inputs.size() != ours.size()) return nullptr;
  for (size_t i = 0; i < ours.size(); ++i) {
    Input& input = instance.inputs[i];
    const at::Tensor& value = ours[i].value;
    if (input.value.sizes() != value.sizes()) return nullptr;
    const bool narrower =
        Inexact(value) && FormatOf(value.scalar_type()).epsilon > FormatOf(type).epsilon;
    const at::ScalarType wider = value.is_complex() ? c10::toComplexType(type) : type;
    input.value =
        value.to(value.is_cpu() ? value.device() : device, narrower ? wider : value.scalar_type());
    input.differentiable = ours[i].differentiable;
    input.bounds = ours[i].bounds;
  }
  if (subject_->random()) {
    instance.function = [inner = instance.function, type,
                         narrow = subject_->narrowest_input()](const Tensors& arguments) {
      const NarrowDraws guard(type, narrow);
      return inner(arguments);
    };
  }
  Evaluator::Options options = subject_->options();
  options.like = subject_.get();
  try {
    return std::make_unique<Evaluator>(std::move(instance), options);
  } catch (const ForwardRaised&) {
    return nullptr;
  }
}

std::unique_ptr<Evaluator> Point::Rebuilt(at::ScalarType type, at::Device device) const {
  if (!context_.rebuild) return nullptr;
  try {
    return Converted(context_.rebuild(type, device), type, device);
  } catch (const Raised&) {
    return nullptr;
  }
}

std::unique_ptr<Evaluator> Point::Widened(at::ScalarType type) {
  if (FormatOf(type).epsilon >= FormatOf(subject_->narrowest_input()).epsilon ||
      !context_.accepts(type)) {
    return nullptr;
  }
  // Wider arguments suit most functions. One that was built for its dtype must be built again.
  std::unique_ptr<Evaluator> widened = Converted(subject_->instance(), type, device());
  context_.built_for_dtype |= widened && !ComputesIn(*widened, type);
  if (!widened || context_.built_for_dtype) {
    if (std::unique_ptr<Evaluator> rebuilt = Rebuilt(type, device())) widened = std::move(rebuilt);
  }
  if (!widened || (subject_->random() && !SameDraws(*subject_, *widened))) return nullptr;
  // One that returns float32 whatever it is given is still some use against 16 bits.
  const double epsilon = numeric::CoarsestEpsilon(widened->outputs());
  const bool gains =
      ComputesIn(*widened, type) || epsilon < FormatOf(subject_->narrowest_input()).epsilon;
  return gains ? std::move(widened) : nullptr;
}

Evaluator* Point::wide() {
  if (!wide_) {
    wide_ = Widened(at::kDouble);
    if (!*wide_) wide_ = Widened(at::kFloat);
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
    options.like = subject_.get();
    reference_ = std::make_unique<Evaluator>(ReferenceInstance(), options);
  }
  return reference_->get();
}

Evaluator* Point::best_reference() {
  if (!subject_->instance().reference) return nullptr;
  if (!wide_reference_) {
    const bool widen = !exact();
    wide_reference_ = widen ? Converted(ReferenceInstance(), at::kDouble, device()) : nullptr;
  }
  return *wide_reference_ ? wide_reference_->get() : reference();
}

Evaluator* Point::on_cpu() {
  if (!on_cpu_) {
    on_cpu_.emplace();
    for (const at::ScalarType type :
         {at::kDouble, c10::toRealValueType(subject_->narrowest_input())}) {
      if (!*on_cpu_ && !device().is_cpu() && context_.accepts(type))
        on_cpu_ = Rebuilt(type, at::kCPU);
    }
  }
  return on_cpu_->get();
}

Point Point::Derive(std::vector<Input> inputs, const std::function<Function(Function)>& wrap,
                    const Evaluator::Options& options) {
  wide();
  const Instance& base = subject_->instance();
  Context context = context_;
  if (context.rebuild) {
    context.rebuild = [=, rebuild = context.rebuild](at::ScalarType type, at::Device device) {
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
  return {std::make_unique<Evaluator>(std::move(instance), options), std::move(context)};
}

numeric::Random Point::RandomFor(uint64_t purpose) const {
  return numeric::Random(numeric::Random(subject_->options().seed).Next() + purpose);
}

bool SameDraws(Evaluator& a, Evaluator& b) {
  const numeric::Vector ours = a.SiteFor({}).y, theirs = b.SiteFor({}).y;
  const auto distance = [&](const numeric::Vector& other) {
    const auto difference =
        numeric::Vector::Generate(ours.size(), [&](int64_t j) { return ours[j] - other[j]; });
    return Measure(difference, difference.all()).rms;
  };
  if (distance(theirs) <= kSameDrawsError * Measure(theirs, theirs.all()).rms) return true;
  if (ours.size() < kEnoughOutputs) return false;
  // Rounding tips a few draws over a threshold, which is far less than other draws do.
  Evaluator::Call call = a.Prepare(a.Values(a.x()));
  a.Complete(call, /*other_draws=*/true);
  if (!a.SameShapes(call.outputs)) return false;
  return 3 * distance(theirs) <= distance(Flatten(a.Tracked(call.outputs), a.outputs()));
}

}  // namespace gradgate
