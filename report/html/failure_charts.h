// The charts on the page of a failed check. Pure functions.
#pragma once

#include <vector>

#include "proto/run.pb.h"
#include "report/html/picture.h"

namespace gradgate::html {

// A map of the wrong input entries, a map of the wrong output entries, and the error against the
// step size. Each is left out if `mismatch` has no data for it.
std::vector<Picture> FailureCharts(const v1::Mismatch& mismatch);

}  // namespace gradgate::html
