// The functions that the example operator calls and that GCC 12's libstdc++ lacks. A PyTorch wheel
// loads the system's libstdc++ first, which may be that old, so the operator has its own copies.
#include <cxxabi.h>

#include <exception>
#include <string>

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

// NOLINTNEXTLINE(bugprone-reserved-identifier): the compiler chose the name.
extern "C" void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}
