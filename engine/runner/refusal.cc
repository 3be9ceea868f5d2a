#include "engine/runner/refusal.h"

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace gradgate {
namespace {

bool NoneIsFinite(const numeric::Vector& y) {
  return y.size() > 0 && Measure(y, y.all()).non_finite == y.size();
}

// The outputs at the declared point, or nothing if the case raises.
std::optional<numeric::Vector> OutputsIn(Framework& framework, const Case& tried,
                                         const Setting& setting) {
  try {
    return PointFactory(framework, tried, setting, false)
        .PointAt(setting.sizes, Probe::kDeclared)
        .subject()
        .y();
  } catch (const Raised&) {
    return std::nullopt;
  }
}

// The other dtypes and devices in which the case may work. What a case declares, it must accept.
std::vector<Setting> Alternatives(Framework& framework, const Case& refused,
                                  const Setting& setting) {
  std::vector<Device> devices = {setting.device};
  const Device other_device = setting.device.is_cpu() ? Device{"cuda"} : Device();
  if (refused.devices.empty() && framework.HasDevice(other_device)) devices.push_back(other_device);
  std::vector<Dtype> dtypes = {setting.dtype};
  for (const Dtype dtype :
       {Dtype::kFloat32, Dtype::kFloat64, Dtype::kBFloat16, Dtype::kFloat16, Dtype::kComplex128}) {
    if (refused.dtypes.empty() && dtype != setting.dtype) dtypes.push_back(dtype);
  }
  std::vector<Setting> settings;
  for (const Device& device : devices) {
    for (const Dtype dtype : dtypes) {
      if (dtype == setting.dtype && device == setting.device) continue;
      Setting& other = settings.emplace_back(setting);
      other.dtype = dtype;
      other.device = device;
    }
  }
  return settings;
}

}  // namespace

void ExplainRefusal(Framework& framework, const Case& refused, const Setting& setting,
                    const std::exception& error, v1::Result& result) {
  if (CauseOf(error) == Cause::kUnsupported) {
    result.set_verdict(v1::VERDICT_INCONCLUSIVE);
    return result.set_message(Tail(error.what()));
  }
  Setting eager = setting;
  eager.variant.clear();
  // If the eager case works, the error is the variant's.
  if (setting.variant.empty() || !OutputsIn(framework, refused, eager)) {
    for (const Setting& other : Alternatives(framework, refused, eager)) {
      if (!OutputsIn(framework, refused, other)) continue;
      result.set_verdict(v1::VERDICT_SKIPPED);
      return result.set_message(Tail(absl::StrCat(
          "refuses this ",
          other.device != setting.device ? "device: " : "dtype: ", StripTraceback(error.what()))));
    }
  }
  const bool building = dynamic_cast<const BuildRaised*>(&error) != nullptr;
  result.set_verdict(v1::VERDICT_ERROR);
  result.set_message(Tail(
      absl::StrCat(building ? "the case's set-up raises: " : "forward raises: ", error.what())));
}

Finding FailureOfForward(PointFactory& points, const Sizes& sizes, const Raised& error) {
  if (dynamic_cast<const ForwardRaised*>(&error) == nullptr || error.cause() != Cause::kAccident ||
      !points.ReferenceWorksAt(sizes)) {
    return {};
  }
  return Finding::Fail(absl::StrCat("forward raises, though the reference works: ", error.what()));
}

std::string RefusalText(const Raised& error) {
  const char* what =
      dynamic_cast<const BuildRaised*>(&error) != nullptr ? "the case's set-up raises: "
      : error.cause() == Cause::kAccident ? "forward raises, and no reference works: "
                                          : "refused: ";
  return absl::StrCat(what, StripTraceback(error.what()));
}

bool OutOfRange(const Case& checked, Setting setting, Point& declared) {
  if (declared.exact() || !NoneIsFinite(declared.subject().y()) || declared.wide() == nullptr ||
      !NoneIsFinite(declared.wide()->y())) {
    return false;
  }
  setting.dtype = IsComplex(setting.dtype) ? Dtype::kComplex128 : Dtype::kFloat64;
  const std::optional<numeric::Vector> exact =
      OutputsIn(declared.subject().framework(), checked, setting);
  return exact && !NoneIsFinite(*exact);
}

}  // namespace gradgate
