#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "kernels/rnn/cuda/kernels.h"

namespace gradgate::rnn::cuda {
namespace {

#include "kernels/rnn/cuda/kernels-inl.h"

void Require(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(error));
}

unsigned BlocksFor(int64_t count, int each) {
  return static_cast<unsigned>((count + each - 1) / each);
}

size_t SharedBytes(const Tape& tape) {
  return kUnitsPerBlock * GatesOf(tape.cell) * tape.hidden * (tape.doubles ? 8 : 4);
}

const void* PersistentKernel(const Tape& tape, bool forward) {
  return Dispatch(tape, [&]<Cell kCell, typename T>() {
    return reinterpret_cast<const void*>(forward ? Persist<kCell, T> : PersistBackward<kCell, T>);
  });
}

void Launch(Tape tape, Adjoints adjoints, const Step* steps, int64_t count, const void* weight,
            bool forward, void* stream) {
  for (int64_t done = 0; done < count; done += kStepsPerLaunch) {
    StepList list{static_cast<int>(std::min<int64_t>(kStepsPerLaunch, count - done))};
    for (int t = 0; t < list.count; ++t)
      list.steps[t] = steps[forward ? done + t : count - 1 - done - t];
    void* arguments[] = {&tape, &adjoints, &list, &weight};
    Require(cudaLaunchCooperativeKernel(
        PersistentKernel(tape, forward), BlocksFor(tape.hidden, kUnitsPerBlock), kPersistentThreads,
        arguments, SharedBytes(tape), static_cast<cudaStream_t>(stream)));
  }
}

void LaunchStep(Tape tape, Adjoints adjoints, Step step, const void* state_product, void* stream) {
  constexpr int kThreads = 256;
  const void* kernel = Dispatch(tape, [&]<Cell kCell, typename T>() {
    return reinterpret_cast<const void*>(OneStep<kCell, T>);
  });
  void* arguments[] = {&tape, &adjoints, &step, &state_product};
  Require(cudaLaunchKernel(kernel, BlocksFor(step.count * tape.hidden, kThreads), kThreads,
                           arguments, 0, static_cast<cudaStream_t>(stream)));
}

}  // namespace

void Gates(const Tape& tape, const Step& step, const void* state_product, void* stream) {
  LaunchStep(tape, {}, step, state_product, stream);
}

void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step, void* stream) {
  LaunchStep(tape, adjoints, step, nullptr, stream);
}

bool CanPersist(const Tape& tape, int64_t batch) {
  int device = 0;
  Require(cudaGetDevice(&device));
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    Require(cudaDeviceGetAttribute(&value, which, device));
    return static_cast<size_t>(value);
  };
  if (batch > kMaxSequences || attribute(cudaDevAttrCooperativeLaunch) == 0 ||
      SharedBytes(tape) > attribute(cudaDevAttrMaxSharedMemoryPerBlock)) {
    return false;
  }
  for (const bool forward : {true, false}) {
    int resident = 0;
    Require(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        &resident, PersistentKernel(tape, forward), kPersistentThreads, SharedBytes(tape)));
    if (BlocksFor(tape.hidden, kUnitsPerBlock) >
        resident * attribute(cudaDevAttrMultiProcessorCount))
      return false;
  }
  return true;
}

void Run(const Tape& tape, const Step* steps, int64_t count, const void* weight, void* stream) {
  Launch(tape, {}, steps, count, weight, true, stream);
}

void RunBackward(const Tape& tape, const Adjoints& adjoints, const Step* steps, int64_t count,
                 const void* weight, void* stream) {
  Launch(tape, adjoints, steps, count, weight, false, stream);
}

}  // namespace gradgate::rnn::cuda
