// What disturbs timings on this machine, as Linux reports it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace gradgate {

// A sentence for each source of noise. /proc and /sys are read under `root`, and the cores' load
// is measured across a call of `pause`.
std::vector<std::string> SourcesOfNoise(const std::filesystem::path& root,
                                        const std::function<void()>& pause);

}  // namespace gradgate
