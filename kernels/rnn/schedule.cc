#include "kernels/rnn/schedule.h"

#include <algorithm>
#include <utility>

namespace gradgate::rnn {

std::vector<Step> Steps(std::span<const int64_t> batch_sizes, bool reverse) {
  std::vector<Step> steps;
  steps.reserve(batch_sizes.size());
  for (int64_t first = 0; const int64_t count : batch_sizes)
    steps.push_back({std::exchange(first, first + count), count});
  if (reverse) std::ranges::reverse(steps);
  for (size_t t = 1; t < steps.size(); ++t) {
    steps[t - 1].next_first = steps[t].first;
    steps[t - 1].next_count = steps[t].count;
  }
  return steps;
}

std::vector<Chunk> Chunks(std::span<const Step> steps, int64_t rows, int64_t usual_rows) {
  const int64_t min_rows = rows / ((rows + usual_rows - 1) / usual_rows);
  std::vector<Chunk> chunks;
  for (const Step& step : steps) {
    if (chunks.empty() || chunks.back().count >= min_rows)
      chunks.push_back({{&step, size_t{0}}, step.first});
    Chunk& last = chunks.back();
    last = {{last.steps.data(), last.steps.size() + 1},
            std::min(last.first, step.first),
            last.count + step.count};
  }
  return chunks;
}

}  // namespace gradgate::rnn
