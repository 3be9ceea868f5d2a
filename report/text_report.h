// Runs, results and workers as text for people. All of users' text passes through Printable.
// Thread-safe.
#pragma once

#include <string>

#include "proto/service.pb.h"

namespace gradgate {

// The verdict, the case and its setting, and the evidence.
std::string ResultText(const v1::Result& result, bool verbose, const std::string& server);

// What follows the results: a line for each subject, dtype and device (or each timing), the
// comparisons, and totals.
std::string SummaryText(const v1::Run& run, bool verbose = false);

std::string RunsText(const v1::ListRunsResponse& runs);
std::string WorkersText(const v1::ListWorkersResponse& workers);

}  // namespace gradgate
