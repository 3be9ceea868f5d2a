// Tells a case that only refuses a dtype or a device from one that is broken.
#pragma once

#include "engine/checks/checks.h"
#include "proto/run.pb.h"

namespace gradgate {

// Sets the verdict and message for a case whose build or first call raised `error`: skipped if it
// works in another dtype or on another device; otherwise an error.
void ExplainRefusal(Framework& framework, const Case& refused, const Setting& setting,
                    const std::exception& error, v1::Result& result);

// Whether the case's outputs are finite in float64, and none is once its values are rounded to the
// setting's dtype.
bool OutOfRange(const Case& checked, Setting setting, Point& declared);

}  // namespace gradgate
