#include "engine/numeric/function.h"

#include <algorithm>
#include <cmath>

namespace gradgate::numeric {

std::vector<int64_t> Block::IndexOf(int64_t position) const {
  std::vector<int64_t> index(shape.size());
  int64_t rest = position - begin;
  for (size_t dimension = shape.size(); dimension-- > 0; rest /= shape[dimension]) {
    index[dimension] = rest % shape[dimension];
  }
  return index;
}

const Block& BlockAt(const Blocks& blocks, int64_t position) {
  return *std::ranges::upper_bound(blocks, position, {}, &Block::end);
}

int64_t TotalSize(const Blocks& blocks) { return blocks.empty() ? 0 : blocks.back().end; }

double CoarsestEpsilon(const Blocks& blocks) {
  double epsilon = kFloat64Epsilon;
  for (const Block& block : blocks) epsilon = std::max(epsilon, block.format.epsilon);
  return epsilon;
}

Vector Shifted(const Blocks& blocks, const Vector& x, const Vector& u, double step) {
  Vector moved(x.size());
  for (const Block& block : blocks) {
    Shift(x.data() + block.begin, u.data() + block.begin, step, block.low, block.high, block.size(),
          moved.data() + block.begin);
  }
  return moved;
}

Vector Site::DrawDirection(Random& random) const {
  Vector u(x.size());
  for (const Block& block : inputs()) random.FillSigned(u, block, ScaleOf(x, block));
  return u;
}

double ScaleOf(const Vector& x, Range block) {
  return std::exp2(std::ceil(std::log2(TypicalSize(x, block))));
}

}  // namespace gradgate::numeric
