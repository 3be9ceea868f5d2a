// What a subject throws, sorted by what it means for the verdict.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "engine/tensor/cause.h"

namespace gradgate {

// An ordinary error from the subject, which may just be refusing a dtype, a size or some values.
class Raised : public ErrorWithCause {
 public:
  explicit Raised(std::string message, Cause cause = Cause::kFramework)
      : message_(std::move(message)), cause_(cause) {}

  const char* what() const noexcept override { return message_.c_str(); }
  Cause cause() const override { return cause_; }

 private:
  std::string message_;
  Cause cause_;
};
struct BuildRaised : Raised {
  using Raised::Raised;
};
struct ForwardRaised : Raised {
  using Raised::Raised;
};
// A function returned other shapes than the one that it should match. The message lists them.
struct ShapesDiffer : ForwardRaised {
  using ForwardRaised::ForwardRaised;
};
struct DerivativeRaised : Raised {
  using Raised::Raised;
};

// The backward of a twin that the checker made has raised. Like Crashed, it is no std::exception,
// so that no handler blames the subject.
struct TwinRaised {};

// From a case's build: this PyTorch lacks what the case needs, so it is skipped. Like Crashed, it
// is no std::exception.
struct Unavailable {
  std::string reason;
};

// Out of memory, or a device fault: the process cannot be trusted further. It is no std::exception,
// so that no handler takes it for a refusal.
struct Crashed {
  std::string message;
};
struct OutOfMemory : Crashed {};

// The error's message. Throws Crashed if that is what the error means.
std::string Describe(const std::exception& error);

// The error itself, without the Python traceback before it, whose source lines may quote anything.
std::string_view StripTraceback(std::string_view message);

Cause CauseOf(const std::exception& error);

// Runs the subject's code in `body`, and rethrows what it throws as `As`.
template <typename As, typename Body>
auto Guarded(Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    throw As(Describe(error), CauseOf(error));
  }
}

}  // namespace gradgate
