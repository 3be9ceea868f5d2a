// The built-in subjects: PyTorch's modules as `nn.*`, and their decompositions as `decomp.*`.
#pragma once

#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate {

std::vector<Subject> Catalog();

}  // namespace gradgate
