// What torch.autograd.gradcheck asks of a derivative besides its values. The drop-in runs these.
#pragma once

#include "engine/checks/shared/finding.h"
#include "engine/checks/shared/point.h"

namespace gradgate {

// Backward takes an undefined gradient for any output, and treats it as zero.
Finding CheckUndefinedGradients(Point& point);

// Forward mode does the same with an undefined tangent for any input.
Finding CheckUndefinedTangents(Point& point);

// Two backward passes through one graph agree. See CheckOptions::repeat.
Finding CheckRepeatable(Point& point);

}  // namespace gradgate
