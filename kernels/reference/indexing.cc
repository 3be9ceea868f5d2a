#include "kernels/reference/indexing.h"

#include <algorithm>

namespace gradgate::reference {
namespace {

// [slice of x, slice of the source]: whether the second goes to the first.
Tensor Destinations(const Tensor& x, int64_t dim, const Tensor& index) {
  return Iota(x.size(dim), x).unsqueeze(1) == index;
}

// For each slice of x, the sum of the source's slices that go to it. `dim` is moved last.
Tensor Arriving(const Tensor& destinations, const Tensor& source, int64_t dim) {
  return Where(destinations, source.movedim(dim, -1).unsqueeze(-2), 0).sum(-1);
}

}  // namespace

Tensor IndexAdd(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                double alpha) {
  return x + alpha * Arriving(Destinations(x, dim, index), source, dim).movedim(-1, dim);
}

Tensor IndexCopy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const Tensor destinations = Destinations(x, dim, index);
  return Where(destinations.sum(1) > 0, Arriving(destinations, source, dim), x.movedim(dim, -1))
      .movedim(-1, dim);
}

Tensor PadSequence(const Tensors& sequences, double value, bool left) {
  int64_t longest = 0;
  for (const Tensor& sequence : sequences) longest = std::max(longest, sequence.size(0));
  Tensors padded;
  for (const Tensor& sequence : sequences) {
    Ints shape = sequence.sizes();
    shape[0] = longest - shape[0];
    const Tensor filler = sequence.new_zeros(shape) + value;
    padded.push_back(left ? Cat({filler, sequence}) : Cat({sequence, filler}));
  }
  return Stack(padded, 1);
}

}  // namespace gradgate::reference
