// Linked in by --config=tsan. Abseil comes prebuilt, so ThreadSanitizer would not see its mutex,
// which is also gRPC's, order anything. These take the place of its members, and say so.
#include <dlfcn.h>

#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier): ThreadSanitizer's own interface.
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier)

#define MUTEX_MEMBER(name) "_ZN4absl12lts_202605265Mutex" name "Ev"

namespace {

using Member = void (*)(void*);

Member Original(const char* symbol) { return reinterpret_cast<Member>(dlsym(RTLD_NEXT, symbol)); }

}  // namespace

void Lock(void* mutex) __asm__(MUTEX_MEMBER("4lock"));
void Lock(void* mutex) {
  static const Member kOriginal = Original(MUTEX_MEMBER("4lock"));
  kOriginal(mutex);
  __tsan_acquire(mutex);
}

void Unlock(void* mutex) __asm__(MUTEX_MEMBER("6unlock"));
void Unlock(void* mutex) {
  static const Member kOriginal = Original(MUTEX_MEMBER("6unlock"));
  __tsan_release(mutex);
  kOriginal(mutex);
}

// Its header calls this under the sanitizer, and the library does not have it.
void Destroy(void* mutex) __asm__(MUTEX_MEMBER("4Dtor"));
void Destroy(void* /*mutex*/) {}

#define WAIT                                                                      \
  "_ZN4absl12lts_202605267CondVar10WaitCommonEPNS0_5MutexENS0_24synchronization_" \
  "internal13KernelTimeoutE"

bool Wait(void* condition, void* mutex, uint64_t timeout) __asm__(WAIT);
bool Wait(void* condition, void* mutex, uint64_t timeout) {
  static const auto kOriginal = reinterpret_cast<decltype(&Wait)>(dlsym(RTLD_NEXT, WAIT));
  __tsan_release(mutex);
  const bool timed_out = kOriginal(condition, mutex, timeout);
  __tsan_acquire(mutex);
  return timed_out;
}
