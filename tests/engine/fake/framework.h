// A framework with reverse and forward mode over operations whose derivatives are written out.
#pragma once

#include "engine/boundary/framework.h"
#include "tests/engine/fake/array.h"

namespace gradgate::fake {

// As a custom autograd Function. A rule is differentiable if it is made of operations.
struct Operation {
  using Rule = std::function<Arrays(const Arrays& inputs, const Arrays& weights)>;

  Function forward;
  // From the outputs' cotangents to the inputs'. A cotangent that did not arrive is null.
  Rule backward;
  // From the inputs' tangents to the outputs'. Empty: forward mode is not implemented.
  Rule jvp;

  Arrays operator()(const Arrays& inputs) const;
};

// Has a CPU, and a "cuda" device whose arrays differ only in name.
Framework& FakeFramework();

bool GradIsOn();
// Zeros, or NaN under FillNewMemory.
ArrayPtr Uninitialized(const ArrayPtr& like);
// Each element is 0 or 1, drawn from the framework's generator.
ArrayPtr RandomMask(const ArrayPtr& like);

}  // namespace gradgate::fake
