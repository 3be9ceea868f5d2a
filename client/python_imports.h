// Finds a Python file's own modules by reading its import statements. The client runs no Python.
#pragma once

#include <filesystem>
#include <set>

namespace gradgate {

// Every file that `file` may import, directly or not, from where the executor looks: beside it,
// beside the package that holds it, and in `working_folder`. Paths are absolute. Imports that are
// computed, or that need another sys.path, are not seen.
std::set<std::filesystem::path> LocalImports(const std::filesystem::path& file,
                                             const std::filesystem::path& working_folder);

}  // namespace gradgate
