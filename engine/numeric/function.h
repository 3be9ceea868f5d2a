// A subject as the numerical methods see it: a map from one flat vector of reals to another.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "engine/numeric/vector.h"

namespace gradgate::numeric {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kFloat64Epsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kFloat32Epsilon = std::numeric_limits<float>::epsilon();

// From this many inputs on, calls are expensive, so those that only add confidence are left out.
inline constexpr int64_t kLargeSize = 500'000;

// What a floating-point type can hold.
struct Format {
  double epsilon = kFloat64Epsilon;
  // Values below `tiny` may be flushed to zero, and those above `huge` overflow.
  double tiny = std::numeric_limits<double>::min();
  double huge = std::numeric_limits<double>::max();
};

// One tensor's place in a flat vector. A complex tensor has a last dimension of two.
struct Block : Range {
  std::string name;
  std::vector<int64_t> shape;
  Format format;
  // An input's domain.
  double low = -kInfinity;
  double high = kInfinity;

  // The index in the tensor of a position in the flat vector.
  std::vector<int64_t> IndexOf(int64_t position) const;
};

using Blocks = std::vector<Block>;

const Block& BlockAt(const Blocks& blocks, int64_t position);
int64_t TotalSize(const Blocks& blocks);
double CoarsestEpsilon(const Blocks& blocks);

// x + step·u, within the blocks' domains.
Vector Shifted(const Blocks& blocks, const Vector& x, const Vector& u, double step);

// Must be deterministic. It is called from one thread at a time. Returned vectors are the caller's
// to overwrite. The code in this folder lets the subject's exceptions pass through.
class Function {
 public:
  virtual ~Function() = default;

  virtual const Blocks& inputs() const = 0;
  virtual const Blocks& outputs() const = 0;

  // f(Shifted(x, u, step)). All NaN if the subject refuses those values or its outputs change
  // shape.
  virtual Vector Evaluate(const Vector& x, const Vector& u, double step) = 0;

  // The subject's own analytic vᵀ·J and J·u at x.
  virtual Vector Vjp(const Vector& x, const Vector& v) = 0;
  virtual Vector Jvp(const Vector& x, const Vector& u) = 0;
};

enum class Direction { kReverse, kForward };

// One point of a function, and which of its analytic derivatives is checked there.
struct Site {
  Function* function;
  Direction direction;
  Vector x;
  Vector y;

  const Blocks& inputs() const { return function->inputs(); }
  const Blocks& outputs() const { return function->outputs(); }
  double epsilon() const { return std::max(CoarsestEpsilon(inputs()), CoarsestEpsilon(outputs())); }
  bool reverse() const { return direction == Direction::kReverse; }

  // vᵀ·J in reverse mode, to be multiplied by u. J·u in forward mode, to be multiplied by v.
  Vector AnalyticDerivative(const Vector& u, const Vector& v) const {
    return reverse() ? function->Vjp(x, v) : function->Jvp(x, u);
  }

  // A random direction, each tensor's part of it as large as that tensor's typical element.
  Vector DrawDirection(Random& random) const;
};

// The power of two just above the typical size of the block's elements.
double ScaleOf(const Vector& x, Range block);

}  // namespace gradgate::numeric
