// Turns signals into a stop token.
#pragma once

#include <stop_token>

namespace gradgate {

// Stopped by SIGINT, SIGTERM or SIGHUP. A second such signal ends the process at once.
// Call once, before any other thread starts.
std::stop_source StopOnSignals();

void WaitFor(const std::stop_token& stop);

}  // namespace gradgate
