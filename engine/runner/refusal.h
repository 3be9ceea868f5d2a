// Tells a case that only refuses a dtype, a device or a size from one that is broken.
#pragma once

#include "engine/boundary/errors.h"
#include "engine/runner/point_factory.h"
#include "proto/run.pb.h"

namespace gradgate {

// Sets the verdict and message for a case whose build or first call raised `error`: skipped if it
// works in another dtype or on another device; otherwise an error.
void ExplainRefusal(Framework& framework, const Case& refused, const Setting& setting,
                    const std::exception& error, v1::Result& result);

// For a case that raised `error` at sizes of the checker's choosing: a failure if forward raised it
// by accident where the reference works. Otherwise no finding.
Finding FailureOfForward(PointFactory& points, const Sizes& sizes, const Raised& error);

// Why a point at which the case raised `error` is left out.
std::string RefusalText(const Raised& error);

// Whether the case's outputs are finite in float64, and none is once its values are rounded to the
// setting's dtype.
bool OutOfRange(const Case& checked, Setting setting, Point& declared);

}  // namespace gradgate
