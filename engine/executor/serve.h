// The executor process. It holds the GIL, except while it waits for a request.
#pragma once

#include <string>

#include "engine/executor/library.h"

namespace gradgate {

// Answers requests on kExecutorSocket until the worker goes, and then ends the process group.
[[noreturn]] void Serve(Loaders loaders, const std::string& torch_version);

}  // namespace gradgate
