// What results covered, and what they left out, as text and as tables. Users' text is not escaped;
// each format does that. Thread-safe.
#pragma once

#include <string>

#include "proto/run.pb.h"
#include "report/tables.h"

namespace gradgate {

// "gradients of x, weight; outputs output; rows 1 to 65537; 4 value profiles; 6 layouts".
std::string CoveredText(const v1::Coverage& coverage);

// The same, and a line for each thing that was left out. Empty if the result has no coverage.
std::string CoverageText(const v1::Result& result);

// A row for each subject in each dtype, device and variant, with no headings. Leaves out timings.
Table SubjectsTable(const v1::Run& run);

// The same with headings, and with timings, for the subjects that have a coverage.
Table CoverageTable(const v1::Run& run);

// What results that are not wrong left out. What several settings share has one row.
Table LeftOutTable(const v1::Run& run);

}  // namespace gradgate
