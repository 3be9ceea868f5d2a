#pragma once

#include <string>
#include <vector>

namespace gradgate {

// 128 random bits, in hexadecimal.
std::string RandomId();

// This process's NAME=VALUE entries, without those that lead to a token or to the store. For its
// children.
std::vector<std::string> EnvironmentWithoutSecrets();

}  // namespace gradgate
