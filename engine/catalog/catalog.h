// The built-in subjects: PyTorch's modules as `nn.*`, and their decompositions as `decomp.*`.
// Listing them calls no Python. Building a case, and all that follows, needs the GIL.
#pragma once

#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate {

std::vector<Subject> Catalog();

}  // namespace gradgate
