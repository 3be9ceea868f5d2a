// Just enough of CUDA to run our kernels' source on host threads, one for each of the grid's. It
// tests their indexing and their barriers' places, and nothing that is a real GPU's own.
#pragma once

#include <array>
#include <barrier>
#include <cmath>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "kernels/rnn/tape.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace gradgate::rnn::emulated {

struct Warp {
  std::barrier<> barrier{32};
  std::array<double, 32> values{};
};

struct Index {
  unsigned x = 0;
};

inline thread_local Index threadIdx, blockIdx, blockDim;
inline thread_local Warp* warp;
inline thread_local std::barrier<>* grid;
inline thread_local double (*block_memory)[];

// What the declaration of dynamic shared memory comes to name.
inline auto BlockMemory() -> double (*)[] { return block_memory; }

inline void __syncwarp() { warp->barrier.arrive_and_wait(); }

template <typename T>
T __shfl_xor_sync(unsigned /*lanes*/, T value, int mask) {
  warp->values.at(threadIdx.x % 32) = value;
  __syncwarp();
  value = static_cast<T>(warp->values.at((threadIdx.x % 32) ^ mask));
  __syncwarp();
  return value;
}

namespace cooperative_groups {
struct Grid {
  static void sync() { grid->arrive_and_wait(); }
};
inline Grid this_grid() { return {}; }
}  // namespace cooperative_groups

inline void Launch(int64_t count, unsigned threads, const std::function<void()>& kernel) {
  const unsigned blocks = (count + threads - 1) / threads;
  std::barrier<> everyone(int64_t{blocks} * threads);
  std::deque<Warp> warps(blocks * threads / 32);
  std::vector<std::array<double, 6144>> memories(blocks);
  std::vector<std::jthread> running;
  running.reserve(size_t{blocks} * threads);
  for (unsigned i = 0; i < blocks * threads; ++i) {
    running.emplace_back([&, i] {
      threadIdx = {i % threads}, blockIdx = {i / threads}, blockDim = {threads};
      warp = &warps[i / 32], grid = &everyone;
      block_memory = reinterpret_cast<double (*)[]>(memories[blockIdx.x].data());
      kernel();
    });
  }
}

using std::exp;
using std::tanh;

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __shared__
#define shared (*BlockMemory())
#include "kernels/rnn/cuda/kernels-inl.h"
#undef shared

}  // namespace gradgate::rnn::emulated
// NOLINTEND(bugprone-reserved-identifier)
