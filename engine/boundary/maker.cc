#include "engine/boundary/maker.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/nextafter.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/view_as_complex.h>

#include <cmath>
#include <stdexcept>

namespace gradgate {
namespace {

// Of the range, or of 1. Ordinary draws keep this far from a bound, where functions are often
// singular.
constexpr double kMargin = 1.0 / 256;

// The value of `dtype` that is nearest to `bound` on the side of `inside`.
double Tightened(double bound, double inside, at::ScalarType dtype) {
  if (!std::isfinite(bound) || dtype == at::kDouble) return bound;
  const at::Tensor rounded = at::scalar_tensor(bound, at::kDouble).to(dtype);
  const auto value = rounded.item<double>();
  if (value == bound || (value > bound) == (inside > bound)) return value;
  return at::nextafter(rounded, at::scalar_tensor(inside, dtype)).item<double>();
}

}  // namespace

Input Maker::Draw(std::string name, at::IntArrayRef shape, Bounds bounds) {
  if (!(bounds.low <= bounds.high)) throw std::invalid_argument("low must not be above high");
  const bool complex = c10::isComplexType(setting_.dtype);
  std::vector<int64_t> real_shape = shape.vec();
  if (complex) real_shape.push_back(2);
  at::Tensor values = at::empty(real_shape, at::kDouble);
  double* data = values.mutable_data_ptr<double>();
  if (std::isfinite(bounds.low) && std::isfinite(bounds.high)) {
    random_.FillUniform(data, values.numel());
    const double range = bounds.high - bounds.low;
    values.mul_(range * (1 - 2 * kMargin)).add_(bounds.low + range * kMargin);
  } else {
    random_.FillBell(data, values.numel());
    if (std::isfinite(bounds.low)) values.abs_().add_(bounds.low + kMargin);
    if (std::isfinite(bounds.high)) values.abs_().neg_().add_(bounds.high - kMargin);
  }
  if (!bounds.open()) {
    const at::ScalarType held = c10::toRealValueType(setting_.rounding.value_or(setting_.dtype));
    const Bounds tight{Tightened(bounds.low, Bounds().high, held),
                       Tightened(bounds.high, Bounds().low, held)};
    // A range narrower than the type's spacing leaves only the nearest value.
    bounds = tight.low <= tight.high ? tight : Bounds{tight.high, tight.low};
    values.clamp_(bounds.low, bounds.high);
  }
  return {.name = std::move(name),
          .value = Convert(complex ? at::view_as_complex(values) : values),
          .origin = Input::Origin::kDrawn,
          .bounds = bounds};
}

at::Tensor Maker::Integers(at::IntArrayRef shape, int64_t end) {
  const at::Tensor fractions = at::empty(shape, at::kDouble);
  random_.FillUniform(fractions.mutable_data_ptr<double>(), fractions.numel());
  return fractions.mul_(end).to(setting_.device, at::kLong);
}

at::Tensor Maker::Convert(const at::Tensor& values) const {
  return values.to(setting_.rounding.value_or(setting_.dtype)).to(setting_.device, setting_.dtype);
}

}  // namespace gradgate
