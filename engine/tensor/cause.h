// Why code raised an error, as its type and its origin show. Its text plays no part.
#pragma once

#include <exception>

namespace gradgate {

enum class Cause {
  // In the user's code, and not on purpose: a shape or index error, a missing name.
  kAccident,
  // A `raise` or `assert`, a compiled extension's own check, or any NotImplementedError.
  kRefusal,
  // In the framework's compiled code, with none of the user's on the stack.
  kFramework,
  // In a gradient that the function takes itself.
  kNeedsGraph,
  // The call has a tensor that gradgate cannot check.
  kUnsupported,
};

class ErrorWithCause : public std::exception {
 public:
  virtual Cause cause() const = 0;
};

}  // namespace gradgate
