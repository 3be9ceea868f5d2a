// One time step's gates, in vectors, on the calling thread.
#pragma once

#include "kernels/rnn/tape.h"

namespace gradgate::rnn::cpu {

// For the sequences from `begin` to `end`. `state_product` is h·W_hhᵀ, [batch, gates·hidden].
void Gates(const Tape& tape, const Step& step, const void* state_product, int64_t begin,
           int64_t end);
void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step, int64_t begin,
                   int64_t end);

}  // namespace gradgate::rnn::cpu
