#include "engine/boundary/errors.h"

#include <algorithm>
#include <initializer_list>
#include <new>

#include "absl/strings/match.h"

namespace gradgate {
namespace {

bool HasAny(std::string_view message, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return absl::StrContains(message, phrase); });
}

}  // namespace

std::string_view StripTraceback(std::string_view message) {
  const size_t frame = message.rfind("  File \"");
  if (frame == std::string_view::npos) return message;
  size_t line = frame;
  while (line != std::string_view::npos && message.substr(line).starts_with("  ")) {
    line = message.find('\n', line);
    if (line != std::string_view::npos) ++line;
  }
  return line == std::string_view::npos ? message : message.substr(line);
}

std::string Describe(const std::exception& error) {
  std::string message = error.what();
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
      HasAny(StripTraceback(message),
             {"can't allocate memory", "out of memory", "MemoryError", "std::bad_alloc"})) {
    throw OutOfMemory{{"out of memory: " + message}};
  }
  if (HasAny(StripTraceback(message), {"CUDA error", "CUDNN_STATUS_EXECUTION_FAILED"}))
    throw Crashed{message};
  return message;
}

Cause CauseOf(const std::exception& error) {
  const auto* known = dynamic_cast<const ErrorWithCause*>(&error);
  return known != nullptr ? known->cause() : Cause::kFramework;
}

}  // namespace gradgate
