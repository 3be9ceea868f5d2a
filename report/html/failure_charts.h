#pragma once

#include <vector>

#include "proto/run.pb.h"
#include "report/html/picture.h"

namespace gradgate::html {

// Where its input and its output are wrong, and its error against the step size: those of the three
// that it has the data for.
std::vector<Picture> FailureCharts(const v1::Mismatch& mismatch);

}  // namespace gradgate::html
