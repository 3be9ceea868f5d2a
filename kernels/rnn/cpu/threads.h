// Parallel loops on PyTorch's own OpenMP threads.
//
// Those threads spin for a while after each operator, so a second pool would compete with them for
// the cores. The OpenMP runtime that PyTorch has loaded is found at run time, and none is linked.
// Thread-safe, and uses no Python. PyTorch must have been imported.
#pragma once

#include <cstdint>

namespace gradgate::rnn::cpu {

using RangeFunction = void (*)(void* context, int64_t begin, int64_t end);

// Divides 0, ..., count - 1 into equal ranges, at most one for each of `threads` and no more than
// are needed for ranges of `grain`, and calls `body` on each. `body` must not throw. If PyTorch was
// built without OpenMP, the calling thread does all the work.
void ParallelFor(int threads, int64_t count, int64_t grain, RangeFunction body, void* context);

}  // namespace gradgate::rnn::cpu
