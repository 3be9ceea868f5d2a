// A whole run, for other programs to read. Each format escapes users' text. Thread-safe.
#pragma once

#include <string>

#include "proto/run.pb.h"

namespace gradgate {

// One test case for each result and each comparison. One that gave no answer (a timeout,
// an inconclusive check) is an error.
std::string JunitXml(const v1::Run& run);

// For a pull request: what went wrong or changed comes first, and it stays under GitHub's 65,536
// characters. `server` goes into replay commands.
std::string Markdown(const v1::Run& run, const std::string& server);

// The timings, as Google Benchmark writes them.
std::string GoogleBenchmarkJson(const v1::Run& run);

}  // namespace gradgate
