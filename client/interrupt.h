#pragma once

#include <stop_token>

namespace gradgate {

// A token that SIGINT, SIGTERM or SIGHUP stops. A second such signal ends the process at once.
// Call once, before any other thread starts.
std::stop_source StopOnSignals();

void WaitFor(const std::stop_token& stop);

}  // namespace gradgate
