// Shell completion. Each shell's script hands the line typed so far to `gradgate __complete`.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/command_line.h"

namespace gradgate {

inline constexpr std::string_view kCompleteCommand = "__complete";

absl::StatusOr<std::string> CompletionScript(const std::string& shell);

// What the last word of `line` could become: a line for each, with a tab before any description.
// With none, the shell offers files.
std::string Completions(const Syntax& syntax, std::string_view line);

}  // namespace gradgate
