// The chart of one series of timings. Pure function.
#pragma once

#include "proto/history.pb.h"
#include "report/html/picture.h"

namespace gradgate::html {

// The median of each run within its interval, the baseline, and the changes of level. The series
// must have a point.
Picture HistoryChart(const v1::Series& series);

}  // namespace gradgate::html
