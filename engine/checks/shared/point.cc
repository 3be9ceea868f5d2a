#include "engine/checks/shared/point.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/boundary/errors.h"
#include "engine/evaluation/flat.h"
#include "engine/evaluation/surroundings.h"

namespace gradgate {
namespace {

// Other draws move the outputs at least this many times as far as rounding the same draws does.
constexpr double kOtherDrawsRatio = 3;
// With one random output, other draws look the same this many times in a row once in 25,000.
constexpr int kComparedDraws = 16;
// A twin gets the subject's draws by construction. That is doubted only if its outputs differ by
// this fraction.
constexpr double kDoubtfulTwin = 0.1;

double Distance(const numeric::Vector& a, const numeric::Vector& b) {
  const auto difference =
      numeric::Vector::Generate(a.size(), [&](int64_t j) { return a[j] - b[j]; });
  return Measure(difference, difference.all()).rms;
}

bool GetsOtherDraws(Evaluator& subject, Evaluator& twin) {
  return subject.facts().random &&
         Distance(subject.y(), twin.y()) > kDoubtfulTwin * Measure(twin.y(), twin.y().all()).rms &&
         !SameDraws(subject, twin);
}

InnerTypes Observe(Evaluator& evaluator) {
  Call call = evaluator.caller().Prepare(evaluator.signature().Values(evaluator.x()));
  try {
    return evaluator.framework().ObserveTypes([&] { evaluator.caller().Complete(call); });
  } catch (const ForwardRaised&) {
    return {};
  }
}

bool ComputesIn(const Evaluator& evaluator, Dtype type) {
  return numeric::CoarsestEpsilon(evaluator.outputs()) <= FormatOf(type).epsilon;
}

}  // namespace

Point::Point(std::unique_ptr<Evaluator> subject, PointTraits traits, TwinSource twins)
    : subject_(std::move(subject)), traits_(traits), twins_(std::move(twins)) {}

std::unique_ptr<Evaluator> Point::Converted(Instance instance, Dtype type, const Device& device,
                                            bool twin) {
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
    Surround(instance, [type, &framework = subject_->framework(),
                        narrow = subject_->signature().narrowest_input()](const Arrays&) {
      return framework.DrawNarrowly(type, narrow);
    });
  }
  if (const auto& same_constants = ObservedTypes().same_constants; same_constants && !exact())
    Surround(instance, [same_constants](const Arrays&) { return same_constants(); });
  Evaluator::Options options = subject_->options();
  options.outputs.like = &subject_->signature();
  options.calls.twin = twin;
  try {
    return std::make_unique<Evaluator>(std::move(instance), options);
  } catch (const ForwardRaised&) {
    return nullptr;
  }
}

std::unique_ptr<Evaluator> Point::Rebuilt(Dtype type, const Device& device) {
  if (!twins_.rebuild) return nullptr;
  try {
    return Converted(twins_.rebuild(type, device), type, device);
  } catch (const Raised&) {
    return nullptr;
  }
}

std::unique_ptr<Evaluator> Point::Widened(Dtype type) {
  if (FormatOf(type).epsilon >= FormatOf(subject_->signature().narrowest_input()).epsilon ||
      !twins_.accepts(type) || twins_.dropped.contains(type)) {
    return nullptr;
  }
  // Wider arguments suit most functions. One that was built for its dtype must be built again.
  std::unique_ptr<Evaluator> widened = Converted(subject_->instance(), type, device());
  twins_.built_for_dtype |= widened && !ComputesIn(*widened, type);
  if (!widened || twins_.built_for_dtype) {
    if (std::unique_ptr<Evaluator> rebuilt = Rebuilt(type, device())) widened = std::move(rebuilt);
  }
  if (!widened || GetsOtherDraws(*subject_, *widened)) return nullptr;
  // One that returns float32 whatever it is given is still more exact than 16 bits.
  const double epsilon = numeric::CoarsestEpsilon(widened->outputs());
  const bool gains = ComputesIn(*widened, type) ||
                     epsilon < FormatOf(subject_->signature().narrowest_input()).epsilon;
  return gains ? std::move(widened) : nullptr;
}

const InnerTypes& Point::ObservedTypes() {
  std::optional<InnerTypes>& types = twins_.observed->subject;
  if (!types) types = exact() && !subject_->facts().may_cast ? InnerTypes() : Observe(*subject_);
  return *types;
}

double Point::epsilon() {
  const std::optional<Dtype> autocast = ObservedTypes().autocast;
  return std::max(subject_->SiteFor({}).epsilon(), autocast ? FormatOf(*autocast).epsilon : 0);
}

std::unique_ptr<Evaluator> Point::WidenedInside(Evaluator* twin) {
  if (twins_.dropped_widened || twins_.dropped.contains(Dtype::kFloat64) ||
      !twins_.accepts(Dtype::kFloat64))
    return nullptr;
  std::optional<bool>& needed = twins_.observed->twin_uses_float32;
  if (!needed) {
    needed = twin == nullptr ||
             (twin == subject_.get() ? ObservedTypes().float32
                                     : twin->facts().may_cast && Observe(*twin).float32);
  }
  return *needed ? WithWideResults(twin != nullptr ? *twin : *subject_, Dtype::kFloat64) : nullptr;
}

std::unique_ptr<Evaluator> Point::WithWideResults(Evaluator& base, Dtype inputs) {
  Instance instance = base.instance();
  Surround(instance,
           [&framework = subject_->framework()](const Arrays&) { return framework.WidenInside(); });
  // The gradient of a narrow input must be narrow.
  if (inputs != Dtype::kFloat64) instance.during_backward = base.instance().during_backward;
  std::unique_ptr<Evaluator> widened = Converted(std::move(instance), inputs, device());
  if (!widened || !ComputesIn(*widened, inputs)) return nullptr;
  // A kernel that is handed float64 memory for float32 computes something else.
  const numeric::Vector &ours = base.y(), &theirs = widened->y();
  const numeric::Magnitude size = Measure(ours, ours.all());
  const bool same = Distance(ours, theirs) <= kDoubtfulTwin * size.rms &&
                    Measure(theirs, theirs.all()).non_finite <= size.non_finite;
  return same ? std::move(widened) : nullptr;
}

std::unique_ptr<Evaluator> Point::WidenedBetweenOperators() {
  const bool float32 = RealType(subject_->signature().narrowest_input()) == Dtype::kFloat32;
  return WithWideResults(*subject_, float32 ? Dtype::kFloat32 : Dtype::kFloat64);
}

Evaluator* Point::wide() {
  if (!wide_) {
    std::unique_ptr<Evaluator> twin = Widened(Dtype::kFloat64);
    std::unique_ptr<Evaluator> inside = WidenedInside(exact() ? subject_.get() : twin.get());
    widened_inside_ = inside != nullptr;
    if (inside) twin = std::move(inside);
    wide_ = twin ? std::move(twin) : Widened(Dtype::kFloat32);
  }
  return wide_->get();
}

bool Point::DropWide() {
  if (wide() == nullptr) return false;
  if (widened_inside_) {
    twins_.dropped_widened = true;
  } else {
    twins_.dropped.insert(RealType(wide()->signature().narrowest_input()));
  }
  wide_.reset();
  return true;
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
    wide_reference_ =
        widen ? Converted(ReferenceInstance(), Dtype::kFloat64, device(), /*twin=*/false) : nullptr;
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
  ObservedTypes();
  const Instance& base = subject_->instance();
  TwinSource twins = twins_;
  if (twins.rebuild) {
    twins.rebuild = [=, rebuild = twins.rebuild](Dtype type, const Device& device) {
      Instance instance = rebuild(type, device);
      instance.function = Within(instance.during_backward, wrap(instance.function));
      for (size_t i = instance.inputs.size(); i < inputs.size(); ++i)
        instance.inputs.push_back(inputs[i]);
      return instance;
    };
  }
  Instance instance{
      .inputs = std::move(inputs),
      .function = Within(base.during_backward, wrap(base.function)),
      .reference = base.reference ? Within(base.during_backward, wrap(base.reference)) : nullptr,
      .accuracy = base.accuracy,
      .during_backward = base.during_backward,
      .holding_cuts = base.holding_cuts};
  Point derived(std::make_unique<Evaluator>(std::move(instance), options), traits_,
                std::move(twins));
  derived.options_ = options_;
  return derived;
}

numeric::Random Point::RandomFor(uint64_t purpose) const {
  return numeric::Random(numeric::Random(subject_->options().calls.seed).Next() + purpose);
}

bool SameDraws(Evaluator& a, Evaluator& b) {
  const auto outputs = [](Evaluator& evaluator, uint64_t draws) {
    Call call = evaluator.caller().Prepare(evaluator.signature().Values(evaluator.x()));
    evaluator.caller().Complete(call, draws);
    return evaluator.signature().SameShapes(call.outputs)
               ? evaluator.signature().FlattenY(call.outputs)
               : evaluator.y();
  };
  double between = 0, within = 0;
  numeric::Vector previous = a.y();
  for (int draws = 1; draws <= kComparedDraws; ++draws) {
    const numeric::Vector ours = outputs(a, draws);
    between = std::hypot(between, Distance(ours, outputs(b, draws)));
    within = std::hypot(within, Distance(ours, std::exchange(previous, ours)));
  }
  return within == 0 || kOtherDrawsRatio * between <= within;
}

bool HasOwnParameter(const Evaluator& reference, const Evaluator& subject, size_t block) {
  const Input& input = reference.instance().inputs[reference.signature().varied()[block]];
  return (input.origin == Input::Origin::kParameter || input.pinned) &&
         subject.facts().reached[block] && !reference.facts().reached[block];
}

}  // namespace gradgate
