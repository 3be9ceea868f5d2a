#include "engine/timing/mismatch.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/evaluation/flat.h"

namespace gradgate::timing {
namespace {

// A timed call may differ from an untimed one by the order of its sums.
constexpr double kLeastTolerance = 1e-3;
constexpr double kToleranceInEpsilons = 8;

// The norm of the difference over that of `expected`. It is taken across all tensors, so that one
// that is only rounding noise does not count. Infinite if their shapes differ.
double Distance(const Tensors& actual, const Tensors& expected) {
  const auto same_shape = [](const Tensor& a, const Tensor& b) {
    return a.defined() == b.defined() && (!a.defined() || a.sizes() == b.sizes());
  };
  if (!std::ranges::equal(actual, expected, same_shape)) return HUGE_VAL;
  const auto wide = [](const Tensor& tensor) {
    const Dtype type = tensor.is_complex() ? Dtype::kComplex128 : Dtype::kFloat64;
    return tensor.detach().Call("to_dense").to(type).Call("nan_to_num", {0.0, 0.0, 0.0});
  };
  double difference = 0, size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!actual[i].defined()) continue;
    const Tensor wanted = wide(expected[i]);
    const Tensor found = wide(actual[i]).to(wanted.device());
    difference = std::hypot(difference, (found - wanted).Call("norm").item());
    size = std::hypot(size, wanted.Call("norm").item());
  }
  return difference == 0 ? 0 : difference / size;
}

double Tolerance(const Tensors& tensors) {
  double tolerance = kLeastTolerance;
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined() || !IsInexact(tensor.dtype())) continue;
    tolerance = std::max(tolerance, kToleranceInEpsilons * FormatOf(tensor.dtype()).epsilon);
  }
  return tolerance;
}

}  // namespace

std::string MismatchWithUntimed(const char* what, const Tensors& timed, const Tensors& untimed) {
  const double distance = Distance(timed, untimed);
  if (distance <= Tolerance(untimed)) return "";
  return absl::StrFormat(
      "the %s of a timed call differs from that of an untimed one on the same values by %.2g of "
      "its "
      "size; it may be cached, unwritten, or changed by an earlier call",
      what, distance);
}

}  // namespace gradgate::timing
