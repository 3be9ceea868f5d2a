// Correct elementwise operations, differentiable to any order in both modes.
#pragma once

#include "tests/engine/fake/framework.h"

namespace gradgate::fake {

ArrayPtr Cast(const ArrayPtr& x, const ArrayType& type);
ArrayPtr operator+(const ArrayPtr& a, const ArrayPtr& b);
ArrayPtr operator*(const ArrayPtr& a, const ArrayPtr& b);
ArrayPtr operator*(double factor, const ArrayPtr& x);
ArrayPtr Sin(const ArrayPtr& x);
ArrayPtr Cos(const ArrayPtr& x);

// The operation behind Sin, for a test to replace one of its rules.
Operation Sine();

}  // namespace gradgate::fake
