// A function with a closed form, for the tests of engine/numeric.
#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "engine/numeric/derivative.h"

namespace gradgate::numeric {

using Scalar = std::function<double(double)>;

// y[i] = f(x[i]), whose analytic Jacobian is diag(slope(x)) and one further entry.
class Elementwise : public Function {
 public:
  Elementwise(int64_t size, Scalar f, Scalar slope)
      : f_(std::move(f)), slope_(std::move(slope)), blocks_{{{0, size}, "x", {size}}} {}

  void Plant(int64_t output, int64_t input, double error) {
    std::tie(output_, input_, error_) = std::tuple(output, input, error);
  }
  int calls() const { return calls_; }

  const Blocks& inputs() const override { return blocks_; }
  const Blocks& outputs() const override { return blocks_; }
  Vector Evaluate(const Vector& x, const Vector& u, double step) override {
    ++calls_;
    return Vector::Generate(x.size(), [&](int64_t i) { return f_(x[i] + step * u[i]); });
  }
  Vector Vjp(const Vector& x, const Vector& v) override { return Apply(x, v, output_, input_); }
  Vector Jvp(const Vector& x, const Vector& u) override { return Apply(x, u, input_, output_); }

  DerivativeResult Verify(const Vector& x, uint64_t seed, Direction direction = Direction::kReverse,
                          const DerivativeOptions& options = {}) {
    Random random(seed);
    return VerifyDerivative({this, direction, x, Evaluate(x, x, 0)}, options, random);
  }

 private:
  Vector Apply(const Vector& x, const Vector& w, int64_t from, int64_t to) const {
    Vector result = Vector::Generate(x.size(), [&](int64_t i) { return slope_(x[i]) * w[i]; });
    result[to] += error_ * w[from];
    return result;
  }

  Scalar f_, slope_;
  Blocks blocks_;
  int64_t output_ = 0, input_ = 0;
  double error_ = 0;
  int calls_ = 0;
};

inline Vector Bell(int64_t size, uint64_t seed) {
  Vector x(size);
  Random(seed).FillBell(x.data(), size);
  return x;
}

}  // namespace gradgate::numeric
