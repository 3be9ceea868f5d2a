// PyTorch's own faults, as the catalogue meets them. docs/catalog.md lists them.
#pragma once

#include <string>
#include <vector>

#include "engine/boundary/subject.h"

namespace gradgate::catalog {

// For a case named as `nn.LSTM/packed` is, in the linked PyTorch.
std::vector<KnownIssue> KnownIssuesOf(const std::string& name);

}  // namespace gradgate::catalog
