#include "engine/checks/stage.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "engine/checks/binding.h"
#include "engine/boundary/errors.h"
#include "engine/boundary/generators.h"

namespace gradgate {
namespace {

constexpr uint64_t kProfilePurpose = 900;
constexpr double kSaturatedRounding = 0x1p-15;

bool ReferenceSharesParameters(Point& point) {
  const Evaluator* reference = point.best_reference();
  for (size_t b = 0; reference != nullptr && b < point.subject().inputs().size(); ++b) {
    if (reference->Ignores(b, point.subject())) return false;
  }
  return true;
}

}  // namespace

Stage::Stage(const Case& built, Setting setting, bool exhaustive, bool check_captured)
    : case_(built),
      setting_(std::move(setting)),
      exhaustive_(exhaustive),
      check_captured_(check_captured) {}

Evaluator::Options Stage::EvaluatorOptions() {
  // Not the seed of the build, whose random numbers a call must not draw again.
  return {.ledger = &ledger_, .seed = numeric::Random(~setting_.seed).Next() >> 33};
}

Instance Stage::Build(const Setting& setting) const {
  SeedGenerators(setting.device, setting.seed);
  return Guarded<BuildRaised>([&] { return case_.build(setting); });
}

Point Stage::PointAt(const Sizes& sizes, Probe probe) {
  Setting setting = setting_;
  setting.sizes = sizes;
  const auto typed = [complex = c10::isComplexType(setting.dtype)](at::ScalarType real) {
    return complex ? c10::toComplexType(real) : real;
  };
  Point::Context context{.probe = probe, .exhaustive = exhaustive_};
  context.accepts = [this, typed](at::ScalarType real) {
    return case_.dtypes.empty() || std::ranges::count(case_.dtypes, typed(real)) > 0;
  };
  context.rebuild = [this, typed, setting](at::ScalarType real, at::Device device) {
    Setting twin = setting;
    twin.rounding = std::exchange(twin.dtype, typed(real));
    twin.device = device;
    if (!case_.devices.empty() &&
        !case_.devices.contains(c10::DeviceTypeName(device.type(), true))) {
      throw ForwardRaised("not for this device");
    }
    Instance instance = Guarded<ForwardRaised>([&] {
      const NarrowDraws guard(real, setting.dtype);
      return Build(twin);
    });
    return Bind(std::move(instance), EvaluatorOptions(), check_captured_)->instance();
  };
  return {Bind(Build(setting), EvaluatorOptions(), check_captured_), std::move(context)};
}

std::optional<Point> Stage::WithProfile(Point& base, const Profile& profile) {
  Instance instance = base.subject().instance();
  numeric::Random random = base.RandomFor(kProfilePurpose + (&profile - kProfiles.data()));
  if (!Apply(profile, instance, random)) return std::nullopt;
  if (profile.changes_parameters && !ReferenceSharesParameters(base)) instance.reference = nullptr;
  Point::Context context = base.context();
  context.probe = Probe::kProfile;
  context.wide_values = profile.wide;
  context.subsets = false;
  // Extreme values saturate a function, and leave of its derivatives only the rounding of terms
  // that have their ordinary size.
  const numeric::Site site = base.subject().SiteFor({});
  const double share = static_cast<double>(site.y.size()) / static_cast<double>(site.x.size());
  context.negligible = kSaturatedRounding * std::min(1.0, share) *
                       std::min(1.0, Measure(site.y, site.y.all()).largest);
  return Point(std::make_unique<Evaluator>(std::move(instance), base.subject().options()),
               std::move(context));
}

Finding Stage::Run(const CheckEntry& check, Point& point) {
  // A tensor that outlives the point, as a global does, must not carry a step into the next one.
  const absl::Cleanup unpin = [&] {
    for (const Input& input : point.subject().instance().inputs) {
      if (input.pinned) input.source.set_data(input.value.clone());
    }
  };
  try {
    return check.run(point);
  } catch (const DerivativeRaised& error) {
    return Finding::Fail(absl::StrCat("backward raises: ", error.what()));
  } catch (const ForwardRaised& error) {
    return Finding::Doubt(
        absl::StrCat("forward raises, though it did not at first: ", error.what()));
  }
}

}  // namespace gradgate
