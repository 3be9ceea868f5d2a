// Launches the CUDA kernels on the current device. `stream` is a cudaStream_t. All throw
// std::runtime_error if a launch fails. They use no Python, and any thread may call them.
#pragma once

#include "kernels/rnn/tape.h"

namespace gradgate::rnn::cuda {

// One step's gates. `state_product` is h·W_hhᵀ, [batch, gates·hidden].
void Gates(const Tape& tape, const Step& step, const void* state_product, void* stream);
void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step, void* stream);

// Whether the persistent kernels below can run this layer: the batch is small, and all of W_hh fits
// into the shared memory of blocks that are resident together.
bool CanPersist(const Tape& tape, int64_t batch);

// Many steps in each launch, products included. `weight` is W_hh, contiguous.
void Run(const Tape& tape, const Step* steps, int64_t count, const void* weight, void* stream);
void RunBackward(const Tape& tape, const Adjoints& adjoints, const Step* steps, int64_t count,
                 const void* weight, void* stream);

}  // namespace gradgate::rnn::cuda
