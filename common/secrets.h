// Random ids, and keeping credentials away from child processes. Thread-safe.
#pragma once

#include <string>
#include <vector>

namespace gradgate {

// 128 random bits, in hexadecimal.
std::string RandomId();

// This process's NAME=VALUE entries, without those that give access to a token or to the store.
std::vector<std::string> EnvironmentWithoutSecrets();

}  // namespace gradgate
