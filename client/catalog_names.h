// The names of the catalogue's subjects and cases, for shell completion.
#pragma once

#include <vector>

#include "proto/run.pb.h"

namespace gradgate {

// Only an executor knows them, and starting one is too slow for each press of Tab. So they are
// cached in GRADGATE_HOME until the package or the interpreter changes. Empty if the executor
// fails.
std::vector<v1::Subject> CatalogSubjects();

}  // namespace gradgate
