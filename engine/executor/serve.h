// The executor process: both entry points, native and Python, end up here.
#pragma once

#include <string>

#include "engine/executor/library.h"

namespace gradgate {

// Answers requests on kExecutorSocket until the worker goes, and then ends the process group.
[[noreturn]] void Serve(Sources sources, const std::string& torch_version);

}  // namespace gradgate
