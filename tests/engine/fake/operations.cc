#include "tests/engine/fake/operations.h"

#include <cmath>

namespace gradgate::fake {
namespace {

Operation Elementwise(double (*value)(double), ArrayPtr (*derivative)(const ArrayPtr&)) {
  const auto forward = [=](const Arrays& x) {
    const Values values = ValuesOf(x[0]);
    return Arrays{Generate(x[0], [&](int64_t i) { return value(values[i]); })};
  };
  const auto rule = [=](const Arrays& x, const Arrays& w) {
    return Arrays{w[0] * derivative(x[0])};
  };
  return {forward, rule, rule};
}

Function Pairwise(const std::function<double(double, double)>& combine) {
  return [=](const Arrays& x) {
    const Values a = ValuesOf(x[0]), b = ValuesOf(x[1]);
    return Arrays{Generate(x[0], [&](int64_t i) { return combine(a[i], b[i]); })};
  };
}

}  // namespace

ArrayPtr Cast(const ArrayPtr& x, const ArrayType& type) {
  const Operation cast{
      [=](const Arrays& a) { return Arrays{FromValues(type, a[0]->sizes(), ValuesOf(a[0]))}; },
      [](const Arrays& a, const Arrays& v) { return Arrays{Cast(v[0], a[0]->type())}; },
      [=](const Arrays&, const Arrays& u) { return Arrays{Cast(u[0], type)}; }};
  return cast({x})[0];
}

ArrayPtr operator+(const ArrayPtr& a, const ArrayPtr& b) {
  const Operation sum{Pairwise(std::plus()),
                      [](const Arrays&, const Arrays& v) { return Arrays{v[0], v[0]}; },
                      [](const Arrays&, const Arrays& u) { return Arrays{u[0] + u[1]}; }};
  return sum({a, b})[0];
}

ArrayPtr operator*(const ArrayPtr& a, const ArrayPtr& b) {
  const Operation product{
      Pairwise(std::multiplies()),
      [](const Arrays& x, const Arrays& v) { return Arrays{v[0] * x[1], v[0] * x[0]}; },
      [](const Arrays& x, const Arrays& u) { return Arrays{u[0] * x[1] + u[1] * x[0]}; }};
  return product({a, b})[0];
}

ArrayPtr operator*(double factor, const ArrayPtr& x) {
  return x * Generate(x, [=](int64_t) { return factor; });
}

Operation Sine() {
  return Elementwise([](double x) { return std::sin(x); }, Cos);
}

ArrayPtr Sin(const ArrayPtr& x) { return Sine()({x})[0]; }

ArrayPtr Cos(const ArrayPtr& x) {
  return Elementwise([](double value) { return std::cos(value); },
                     [](const ArrayPtr& at) { return -1 * Sin(at); })({x})[0];
}

}  // namespace gradgate::fake
