// The order in which a layer visits the rows of its input. Pure functions.
#pragma once

#include <span>
#include <vector>

#include "kernels/rnn/tape.h"

namespace gradgate::rnn {

// The steps in the order in which they run. `batch_sizes` has the number of rows of each time step.
std::vector<Step> Steps(std::span<const int64_t> batch_sizes, bool reverse);

// Consecutive steps. They cover `count` adjacent rows, from `first` on.
struct Chunk {
  std::span<const Step> steps;
  int64_t first = 0, count = 0;
};

// Divides `steps`, which have `rows` rows in all, into chunks of about equal size and of about
// `usual_rows` or fewer. The chunks refer to `steps`, and are in the same order.
std::vector<Chunk> Chunks(std::span<const Step> steps, int64_t rows, int64_t usual_rows);

}  // namespace gradgate::rnn
