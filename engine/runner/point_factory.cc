#include "engine/runner/point_factory.h"

#include <algorithm>

#include "engine/boundary/errors.h"
#include "engine/evaluation/binding.h"

namespace gradgate {
namespace {

constexpr uint64_t kProfilePurpose = 900;
// The error that rounding may leave in a saturated derivative, relative to the largest output.
constexpr double kSaturatedRounding = 0x1p-15;

bool ReferenceSharesParameters(Point& point) {
  const Evaluator* reference = point.best_reference();
  for (size_t b = 0; reference != nullptr && b < point.subject().inputs().size(); ++b) {
    if (HasOwnParameter(*reference, point.subject(), b)) return false;
  }
  return true;
}

}  // namespace

PointFactory::PointFactory(Framework& framework, const Case& built, Setting setting,
                           bool check_captured)
    : framework_(framework),
      case_(built),
      setting_(std::move(setting)),
      check_captured_(check_captured) {}

std::unique_ptr<Evaluator> PointFactory::Bound(Instance instance) {
  return Bind(std::move(instance), CallContextFor(framework_, setting_, counts_), check_captured_);
}

TwinSource PointFactory::TwinsOf(const Setting& setting) {
  const auto typed = [complex = IsComplex(setting.dtype)](Dtype real) {
    return complex ? ComplexType(real) : real;
  };
  const auto accepts = [this, typed](Dtype real) {
    return case_.dtypes.empty() || std::ranges::count(case_.dtypes, typed(real)) > 0;
  };
  const auto rebuild = [this, typed, setting](Dtype real, const Device& device) {
    Setting twin = setting;
    twin.rounding = std::exchange(twin.dtype, typed(real));
    twin.device = device;
    if (!case_.devices.empty() && !case_.devices.contains(device.type)) {
      throw ForwardRaised("not for this device");
    }
    Instance instance = Guarded<ForwardRaised>([&] {
      const auto narrowly = framework_.DrawNarrowly(real, setting.dtype);
      return Build(framework_, case_, twin);
    });
    return Bound(std::move(instance))->instance();
  };
  return {.accepts = accepts, .rebuild = rebuild, .observed = observed_};
}

Point PointFactory::PointAt(const Sizes& sizes, Probe probe) {
  Setting setting = setting_;
  setting.sizes = sizes;
  return {Bound(Build(framework_, case_, setting)), {probe}, TwinsOf(setting)};
}

bool PointFactory::ReferenceWorksAt(const Sizes& sizes) {
  Setting setting = setting_;
  setting.sizes = sizes;
  try {
    Instance instance = Build(framework_, case_, setting);
    instance.function = instance.reference;
    return instance.function && Bound(std::move(instance)) != nullptr;
  } catch (const Raised&) {
    return false;
  }
}

std::optional<Point> PointFactory::WithProfile(Point& base, const Profile& profile) {
  Instance instance = base.subject().instance();
  numeric::Random random = base.RandomFor(kProfilePurpose + (&profile - kProfiles.data()));
  if (!Apply(base.subject().framework(), profile, instance, random)) return std::nullopt;
  if (profile.changes_parameters && !ReferenceSharesParameters(base)) instance.reference = nullptr;
  PointTraits traits = base.traits();
  traits.probe = Probe::kProfile;
  traits.wide_values = profile.wide;
  // Extreme values saturate a function. Its derivatives are then only the rounding error of terms
  // that have their ordinary size.
  const numeric::Vector &x = base.subject().x(), &y = base.subject().y();
  const double share = static_cast<double>(y.size()) / static_cast<double>(x.size());
  traits.negligible =
      kSaturatedRounding * std::min(1.0, share) * std::min(1.0, Measure(y, y.all()).largest);
  return Point(std::make_unique<Evaluator>(std::move(instance), base.subject().options()), traits,
               base.twins());
}

Cost CostOf(Point& point, bool count_work) {
  Evaluator& subject = point.subject();
  Cost cost{.elements = static_cast<double>(subject.signature().elements())};
  if (!count_work) return cost;
  const auto prepared = [&] {
    return subject.caller().Prepare(subject.signature().Values(subject.x()));
  };
  const Arrays cotangents = subject.signature().Cotangents({subject.y().size(), 1});
  const auto run = [&](Call one) {
    try {
      subject.caller().Complete(one);
      subject.caller().PullBack(one, cotangents);
    } catch (const Raised&) {  // NOLINT(bugprone-empty-catch): the work up to there counts.
    }
  };
  run(prepared());
  Call call = prepared();
  cost.work = WorkOf(subject.framework().CountWork([&] { run(std::move(call)); }));
  return cost;
}

}  // namespace gradgate
