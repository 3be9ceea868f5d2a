// The code that runs on a GPU. Include it inside a namespace, after tape.h and
// cooperative_groups.h.
#pragma once

#define GRADGATE_GATES __device__ __forceinline__
#include "kernels/rnn/gates-inl.h"

template <typename Element>
struct Lane {
  using T = Element;
  using V = Element;

  __device__ V Load(const T* from) const { return *from; }
  __device__ void Store(V v, T* to) const { *to = v; }
  __device__ V One() const { return 1; }
  __device__ V IfPositive(V x, V y) const { return x <= 0 ? 0 : y; }
  __device__ V Tanh(V x) const { return tanh(x); }
  __device__ V Sigmoid(V x) const { return 1 / (1 + exp(-x)); }
};

// A thread for each unit of each sequence. Forward if there is a `state_product`.
template <Cell kCell, typename T>
__global__ void OneStep(Tape tape, Adjoints adjoints, Step step, const void* state_product) {
  constexpr int kGates = GatesOf(kCell);
  const int64_t thread = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t b = thread / tape.hidden, j = thread % tape.hidden;
  if (b >= step.count) return;
  if (state_product == nullptr) return BackwardUnits<kCell>(Lane<T>(), tape, adjoints, step, b, j);
  T products[kGates];
  for (int g = 0; g < kGates; ++g)
    products[g] = static_cast<const T*>(state_product)[(b * kGates + g) * tape.hidden + j];
  ForwardUnits<kCell>(Lane<T>(), tape, step, b, j, products);
}

// In the persistent kernels, a warp owns one hidden unit and keeps its weights in shared memory.
// All of its lanes sum the products, and lane b then does the gates of sequence b. The grid
// synchronises once a step, because every unit needs the results of all the others.
constexpr int kWarp = 32;
constexpr unsigned kAllLanes = ~0U;
constexpr int kUnitsPerBlock = 4;
constexpr int kPersistentThreads = kUnitsPerBlock * kWarp;
constexpr int kMaxSequences = 8;
// A kernel's arguments may take 4 KiB.
constexpr int kStepsPerLaunch = 112;

struct StepList {
  int count = 0;
  Step steps[kStepsPerLaunch];
};

// Gives lane b the product of row b of `rows` with each of the kCount vectors in `weights`.
template <int kCount, typename T>
__device__ __forceinline__ void Dots(const T* rows, int64_t stride, int64_t sequences,
                                     const T* weights, int length, T* dots) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  T sums[kMaxSequences][kCount] = {};
  for (int k = lane; k < length; k += kWarp) {
#pragma unroll
    for (int b = 0; b < kMaxSequences; ++b) {
      const T x = b < sequences ? rows[b * stride + k] : 0;
#pragma unroll
      for (int g = 0; g < kCount; ++g) sums[b][g] += x * weights[g * length + k];
    }
  }
#pragma unroll
  for (int b = 0; b < kMaxSequences; ++b) {
    if (b >= sequences) break;
#pragma unroll
    for (int g = 0; g < kCount; ++g) {
      T sum = sums[b][g];
      for (int apart = kWarp / 2; apart > 0; apart /= 2)
        sum += __shfl_xor_sync(kAllLanes, sum, apart);
      if (b == lane) dots[g] = sum;
    }
  }
}

template <typename T>
__device__ T* WeightsOfWarp(int64_t count) {
  extern __shared__ double shared[];
  return reinterpret_cast<T*>(shared) + threadIdx.x / kWarp * count;
}

template <Cell kCell, typename T>
__global__ void Persist(Tape tape, Adjoints /*adjoints*/, const __grid_constant__ StepList list,
                        const void* weight) {
  constexpr int kGates = GatesOf(kCell);
  const int hidden = static_cast<int>(tape.hidden), lane = static_cast<int>(threadIdx.x % kWarp);
  const int64_t j = int64_t{blockIdx.x} * kUnitsPerBlock + threadIdx.x / kWarp;
  T* const weights = WeightsOfWarp<T>(kGates * tape.hidden);
  for (int n = lane; j < hidden && n < kGates * hidden; n += kWarp)
    weights[n] =
        static_cast<const T*>(weight)[(n / hidden * tape.hidden + j) * hidden + n % hidden];
  __syncwarp();
  for (int t = 0; t < list.count; ++t) {
    const Step step = list.steps[t];
    if (j < hidden) {
      T products[kGates] = {};
      Dots<kGates>(static_cast<const T*>(tape.states) + step.first * hidden, hidden, step.count,
                   weights, hidden, products);
      if (lane < step.count) ForwardUnits<kCell>(Lane<T>(), tape, step, lane, j, products);
    }
    cooperative_groups::this_grid().sync();
  }
}

template <Cell kCell, typename T>
__global__ void PersistBackward(Tape tape, Adjoints adjoints, const __grid_constant__ StepList list,
                                const void* weight) {
  const int hidden = static_cast<int>(tape.hidden), lane = static_cast<int>(threadIdx.x % kWarp);
  const int wide = GatesOf(kCell) * hidden;
  const int64_t j = int64_t{blockIdx.x} * kUnitsPerBlock + threadIdx.x / kWarp;
  T* const weights = WeightsOfWarp<T>(wide);
  for (int n = lane; j < hidden && n < wide; n += kWarp)
    weights[n] = static_cast<const T*>(weight)[int64_t{n} * hidden + j];
  __syncwarp();
  for (int t = 0; t < list.count; ++t) {
    const Step step = list.steps[t];
    const bool live = j < hidden && lane < step.count;
    if (live) BackwardUnits<kCell>(Lane<T>(), tape, adjoints, step, lane, j);
    cooperative_groups::this_grid().sync();
    if (j >= hidden) continue;
    T product = 0;
    Dots<1>(static_cast<const T*>(adjoints.state_product) +
                (step.first - adjoints.first) * adjoints.stride,
            adjoints.stride, step.count, weights, wide, &product);
    if (live) {
      T& carried = static_cast<T*>(adjoints.state)[lane * tape.hidden + j];
      carried = kCell == Cell::kGru ? carried + product : product;
    }
  }
}
