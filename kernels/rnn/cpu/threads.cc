#include "kernels/rnn/cpu/threads.h"

#include <dlfcn.h>

#include <algorithm>

namespace gradgate::rnn::cpu {
namespace {

// The function that PyTorch's own calls of `name` reach, or null. The dynamic linker looks first
// among the global libraries, and then among those that libtorch_cpu depends on.
template <typename Function>
Function* Find(const char* name) {
  static void* const torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr && torch != nullptr) found = dlsym(torch, name);
  return reinterpret_cast<Function*>(found);
}

// GCC compiles `#pragma omp parallel` to GOMP_parallel. LLVM's and Intel's runtimes have it too.
struct OpenMp {
  using Parallel = void(void (*body)(void*), void* context, unsigned threads, unsigned flags);

  Parallel* parallel = Find<Parallel>("GOMP_parallel");
  int (*thread_number)() = Find<int()>("omp_get_thread_num");
  int (*team_size)() = Find<int()>("omp_get_num_threads");
};

struct Loop {
  const OpenMp& openmp;
  int64_t count, max_ranges;
  RangeFunction body;
  void* context;
};

void RunOwnRange(void* shared) {
  const Loop& loop = *static_cast<const Loop*>(shared);
  // The team may be smaller than was asked for, as it is inside another parallel region.
  const int64_t ranges = std::min<int64_t>(loop.max_ranges, loop.openmp.team_size());
  const int64_t each = (loop.count + ranges - 1) / ranges,
                begin = loop.openmp.thread_number() * each;
  if (begin < loop.count) loop.body(loop.context, begin, std::min(loop.count, begin + each));
}

}  // namespace

void ParallelFor(int threads, int64_t count, int64_t grain, RangeFunction body, void* context) {
  static const OpenMp openmp;
  if (openmp.parallel == nullptr) return body(context, 0, count);
  Loop loop{openmp, count, (count + grain - 1) / grain, body, context};
  // Always the whole team: GNU's runtime ends the threads that a smaller team leaves out.
  openmp.parallel(RunOwnRange, &loop, threads, 0);
}

}  // namespace gradgate::rnn::cpu
