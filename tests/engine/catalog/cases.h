// The catalogue's cases, for tests.
#pragma once

#include <map>
#include <string>

#include "engine/boundary/subject.h"

namespace gradgate {

// By names such as `nn.LSTM/packed`. No known issue of these has been reproduced yet.
std::map<std::string, Case> NewCases();
// The same, made once.
const std::map<std::string, Case>& Cases();

// At the case's own sizes.
Setting SettingFor(const Case& chosen, Dtype dtype = Dtype::kFloat64);
Instance Build(const std::string& name, Dtype dtype = Dtype::kFloat64);
// Copies of its inputs.
Arrays ValuesOf(const Instance& instance);

}  // namespace gradgate
