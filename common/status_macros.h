// Early returns for absl::Status and absl::StatusOr.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                                        \
  do {                                                                                     \
    if (absl::Status macro_status = (expression); !macro_status.ok()) return macro_status; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GRADGATE_PASTE_EXPANDED(a, b) a##b
#define GRADGATE_PASTE(a, b) GRADGATE_PASTE_EXPANDED(a, b)
#define GRADGATE_ASSIGN_OR_RETURN(holder, target, expression) \
  auto holder = (expression);                                 \
  if (!holder.ok()) return holder.status();                   \
  target = *std::move(holder)
#define ASSIGN_OR_RETURN(target, expression) \
  GRADGATE_ASSIGN_OR_RETURN(GRADGATE_PASTE(macro_value_, __LINE__), target, expression)
// NOLINTEND(bugprone-macro-parentheses)
