// What a subject throws, sorted by what it means for the verdict.
#pragma once

#include <exception>
#include <functional>
#include <stdexcept>
#include <string>

namespace gradgate {

// An ordinary error from the subject, which may just be refusing a dtype, a size or some values.
struct Raised : std::runtime_error {
  using std::runtime_error::runtime_error;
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

// These two are no std::exception, so that nothing takes them for a refusal.
// Out of memory, or a device fault: the process cannot be trusted further.
struct Crashed {
  std::string message;
};
struct OutOfMemory : Crashed {};
// The user pressed Ctrl-C in a Python process of their own.
struct Interrupted {};

// The message, without libtorch's C++ stack. Throws Crashed if that is what the error means.
std::string Describe(const std::exception& error);

// Lets Describe give the traceback of an error from Python. `describer` returns "" for other
// errors.
void SetErrorDescriber(std::function<std::string(const std::exception&)> describer);

// The error itself, without the Python traceback before it, whose source lines may quote anything.
std::string_view LastWords(std::string_view message);

// Whether a derivative's error says that the subject does not claim to have that derivative.
bool MeansUnclaimed(const std::string& message);

// Runs the subject's code in `body`, and rethrows what it throws as `As`.
template <typename As, typename Body>
auto Guarded(Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    throw As(Describe(error));
  }
}

}  // namespace gradgate
