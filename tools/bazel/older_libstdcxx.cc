// GCC 14 calls this where an exception meets noexcept, and only libstdc++ 14 has it. A PyTorch
// wheel loads the system's libstdc++ first, which may be older, so the example operator has its
// own copy.
#include <cxxabi.h>

#include <exception>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler chose the name.
extern "C" [[gnu::visibility("hidden")]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}
