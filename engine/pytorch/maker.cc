#include "engine/pytorch/maker.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>

#include "engine/pytorch/torch_array.h"

namespace gradgate {
namespace {

// Of the range, or of 1. Ordinary draws keep this far from a bound, where functions are often
// singular.
constexpr double kMargin = 1.0 / 256;

Tensor ScalarTensor(double value, Dtype dtype) {
  const Tensor tensor = EmptyFloat64({});
  *tensor.data<double>() = value;
  return tensor.to(dtype);
}

// The value of `dtype` that is nearest to `bound` on the side of `inside`.
double Tightened(double bound, double inside, Dtype dtype) {
  if (!std::isfinite(bound) || dtype == Dtype::kFloat64) return bound;
  const Tensor rounded = ScalarTensor(bound, dtype);
  const double value = rounded.item();
  if (value == bound || (value > bound) == (inside > bound)) return value;
  return rounded.Call("nextafter", {ScalarTensor(inside, dtype)}).item();
}

void Fill(std::span<double> values, const Bounds& bounds, numeric::Random& random) {
  const bool low = std::isfinite(bounds.low), high = std::isfinite(bounds.high);
  if (low && high) {
    random.FillUniform(values.data(), std::ssize(values));
    const double range = bounds.high - bounds.low;
    const double scale = range * (1 - 2 * kMargin), least = bounds.low + range * kMargin;
    for (double& value : values) value = value * scale + least;
    return;
  }
  random.FillBell(values.data(), std::ssize(values));
  if (!low && !high) return;
  for (double& value : values) {
    value =
        low ? (bounds.low + kMargin) + std::abs(value) : (bounds.high - kMargin) - std::abs(value);
  }
}

}  // namespace

Input Maker::Draw(std::string name, const Ints& shape, Bounds bounds) {
  if (!(bounds.low <= bounds.high)) throw std::invalid_argument("low must not be above high");
  const bool complex = IsComplex(setting_.dtype);
  Ints real_shape = shape;
  if (complex) real_shape.push_back(2);
  const Tensor tensor = EmptyFloat64(real_shape);
  const std::span values(tensor.data<double>(), ElementCount(real_shape));
  Fill(values, bounds, random_);
  if (!bounds.open()) {
    const Dtype held = RealType(setting_.rounding.value_or(setting_.dtype));
    const Bounds tight{Tightened(bounds.low, Bounds().high, held),
                       Tightened(bounds.high, Bounds().low, held)};
    // A range narrower than the type's spacing leaves only the nearest value.
    bounds = tight.low <= tight.high ? tight : Bounds{tight.high, tight.low};
    for (double& value : values) value = std::clamp(value, bounds.low, bounds.high);
  }
  return {.name = std::move(name),
          .value = Wrap(Convert(complex ? Tensor(Torch("view_as_complex")({tensor})) : tensor)),
          .origin = Input::Origin::kDrawn,
          .bounds = bounds};
}

Tensor Maker::Integers(const Ints& shape, int64_t end) {
  const Tensor fractions = EmptyFloat64(shape);
  random_.FillUniform(fractions.data<double>(), ElementCount(shape));
  return (fractions * end).to(setting_.device, Dtype::kInt64);
}

Tensor Maker::Convert(const Tensor& values) const {
  const Tensor rounded = setting_.rounding ? values.to(*setting_.rounding) : values;
  return rounded.to(setting_.device, setting_.dtype);
}

}  // namespace gradgate
